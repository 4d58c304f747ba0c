#include "values.h"

#include <tidegate/host/metrics.h>

/* The buffer's cursor is the offset of the innermost open object or array. Until that ends, its
 * `size` holds the offset of the one around it. */
static struct value *add(StringInfo out, enum value_type type, const char *key, const char *text)
{
    size_t key_size = (key ? strlen(key) : 0) + 1;
    int size = (int)MAXALIGN(sizeof(struct value) + key_size + strlen(text) + 1);

    enlargeStringInfo(out, size);
    struct value *value = memset(out->data + out->len, 0, size);
    *value = (struct value){type, size, size};
    memcpy(value->key, key ? key : "", key_size);
    memcpy(value->key + key_size, text, strlen(text) + 1);
    if (type == VALUE_OBJECT || type == VALUE_ARRAY) {
        value->size = out->cursor;
        out->cursor = out->len;
    }
    out->len += size;
    return value;
}

static void end(void *context, bool is_object pg_attribute_unused())
{
    StringInfo out = context;
    struct value *value = (struct value *)(out->data + out->cursor);
    int outer = value->size;

    value->size = out->len - out->cursor;
    out->cursor = outer;
}

static void add_object(void *out, const char *key, size_t count pg_attribute_unused())
{
    add(out, VALUE_OBJECT, key, "");
}

static void add_array(void *out, const char *key, size_t count pg_attribute_unused())
{
    add(out, VALUE_ARRAY, key, "");
}

static void add_null(void *out, const char *key)
{
    add(out, VALUE_NULL, key, "");
}

static void add_boolean(void *out, const char *key, bool value)
{
    add(out, VALUE_BOOLEAN, key, "")->integer = value;
}

static void add_integer(void *out, const char *key, int64_t value)
{
    add(out, VALUE_INTEGER, key, "")->integer = value;
}

static void add_real(void *out, const char *key, double value)
{
    add(out, VALUE_REAL, key, "")->real = value;
}

static void add_text(void *out, const char *key, const char *text)
{
    add(out, VALUE_TEXT, key, text);
}

void values_pack_answer(StringInfo out, const struct tidegate_dispatcher *dispatcher, int result)
{
    static const struct tidegate_visitor packer = {sizeof packer, add_object, add_array,
                                                   end,           add_null,   add_boolean,
                                                   add_integer,   add_real,   add_text};

    (void)tidegate_answer_visit(dispatcher, NULL, &packer, out);
    ((struct value *)out->data)->integer = result;
}

static void add_sample(void *out, const struct tidegate_sample *sample)
{
    add(out, VALUE_OBJECT, NULL, "");
    add_text(out, "name", sample->metric->name);
    add(out, VALUE_OBJECT, "labels", "");
    for (size_t index = 0; index < sample->label_count; index++)
        add_text(out, sample->labels[index].name, sample->labels[index].value);
    end(out, true);
    add_real(out, "value", sample->value);
    end(out, true);
}

void values_pack_samples(StringInfo out, struct tidegate *library)
{
    add(out, VALUE_OBJECT, NULL, "");
    add(out, VALUE_ARRAY, "samples", "");
    int result = tidegate_each_sample(library, add_sample, out);
    end(out, false);
    end(out, true);
    ((struct value *)out->data)->integer = result;
}

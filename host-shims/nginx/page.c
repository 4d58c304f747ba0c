#include "page.h"

static void drop_header(ngx_http_request_t *request, const char *name)
{
    for (ngx_list_part_t *part = &request->headers_out.headers.part; part; part = part->next) {
        ngx_table_elt_t *headers = part->elts;

        for (ngx_uint_t index = 0; index < part->nelts; index++)
            if (headers[index].key.data == (const u_char *)name)
                headers[index].hash = 0;
    }
}

bool page_add_header(ngx_http_request_t *request, const char *name, const char *value)
{
    /* An error_page can lead a rejected request to a second rejection. */
    drop_header(request, name);

    ngx_table_elt_t *header = ngx_list_push(&request->headers_out.headers);

    if (header)
        *header = (ngx_table_elt_t){
            .hash = 1,
            .key = {strlen(name), (u_char *)name},
            .value = {strlen(value), (u_char *)value},
        };
    return header != NULL;
}

ngx_int_t page_send(ngx_http_request_t *request, ngx_uint_t status, const char *type,
                    const char *text, size_t length)
{
    ngx_str_t content_type = {strlen(type), (u_char *)type};
    ngx_http_complex_value_t body = {.value = {length, ngx_pnalloc(request->pool, length + 1)}};

    if (!body.value.data || !page_add_header(request, "X-Content-Type-Options", "nosniff") ||
        !page_add_header(request, "Cache-Control", "no-store"))
        return NGX_HTTP_INTERNAL_SERVER_ERROR;
    memcpy(body.value.data, text, length);
    if (!length || text[length - 1] != '\n')
        body.value.data[body.value.len++] = '\n';
    return ngx_http_send_response(request, status, &content_type, &body);
}

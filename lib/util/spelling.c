#include "util/spelling.h"

#include <string.h>
#include <sys/param.h>

enum {
    COMPARED_LETTERS = 48,
    SHORT_NAME = 5,
};

static char fold(char letter)
{
    if (letter == '-')
        return '_';
    return (char)(letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
}

/* Edit distance in which two letters changing places is one edit, and case is none. */
static size_t edit_distance(const char *typed, const char *known)
{
    size_t rows = strnlen(typed, COMPARED_LETTERS);
    size_t columns = strnlen(known, COMPARED_LETTERS);
    unsigned char cost[COMPARED_LETTERS + 1][COMPARED_LETTERS + 1] = {{0}};

    for (size_t row = 0; row <= rows; row++) {
        for (size_t column = 0; column <= columns; column++) {
            if (!row || !column) {
                cost[row][column] = (unsigned char)(row + column);
                continue;
            }
            int best =
                cost[row - 1][column - 1] + (fold(typed[row - 1]) != fold(known[column - 1]));
            best = MIN(best, MIN(cost[row - 1][column], cost[row][column - 1]) + 1);
            if (row > 1 && column > 1 && fold(typed[row - 1]) == fold(known[column - 2]) &&
                fold(typed[row - 2]) == fold(known[column - 1]))
                best = MIN(best, cost[row - 2][column - 2] + 1);
            cost[row][column] = (unsigned char)best;
        }
    }
    return cost[rows][columns];
}

void spelling_consider(struct spelling *spelling, const char *known)
{
    size_t distance = edit_distance(spelling->typed, known);

    if (!spelling->nearest || distance < spelling->distance) {
        spelling->nearest = known;
        spelling->distance = distance;
    }
}

bool spelling_is_near_miss(const struct spelling *spelling)
{
    return spelling->nearest &&
           spelling->distance <= (strlen(spelling->nearest) <= SHORT_NAME ? 1U : 2U);
}

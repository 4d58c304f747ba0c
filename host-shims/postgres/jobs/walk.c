/* What walk.sql cannot find out in SQL. */
#include <postgres.h>

#include <executor/spi.h>
#include <fmgr.h>

PG_FUNCTION_INFO_V1(tidegate_sql_may_commit);
Datum tidegate_sql_may_commit(FunctionCallInfo fcinfo pg_attribute_unused())
{
    PG_RETURN_BOOL(SPI_inside_nonatomic_context());
}

DESC STAGE "RAW"."S3";

DESC STAGE "DB"."my ""raw"""."a stage";

PUT 'file:///it''s a\\b/[[]x][*][?]/*' @~/target_snowflake/20240301120000_a1/ AUTO_COMPRESS = FALSE OVERWRITE = TRUE;

PUT 'file:///var/load/*' @~/target_snowflake/20240301120000_a1/ PARALLEL = 1 AUTO_COMPRESS = FALSE OVERWRITE = TRUE;

LIST @~/target_snowflake/;

REMOVE @~/target_snowflake/20240301120000_a1/ PATTERN = '.*(1-5[.]csv[.]gz|2-5[.]csv[.]gz)';

REMOVE @~/target_snowflake/20240301120000_a1/;

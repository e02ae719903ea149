-- PostgreSQL's catalog, as far as clients read it, for the served database only. These are macros and not views, so
-- that they are not listed among the user's tables. A function looks its argument up in a map, because in a correlated
-- subquery an argument such as `oid` would bind to the subquery's own column.
CREATE SCHEMA $pg;

CREATE MACRO $pg.version() AS 'PostgreSQL $version (duckmine on DuckDB ' || system.main.version() || ')';
CREATE MACRO $pg.from_zero(vector, place) AS vector[place];
CREATE MACRO $pg.vector_text(vector) AS array_to_string(vector, ' ');
CREATE MACRO $pg._pg_expandarray(vector) AS unnest(list_transform(vector, lambda e, i: {'x': e, 'n': i}));
CREATE MACRO $pg.array_upper(vector, dimension) AS nullif(len(vector), 0);
CREATE MACRO $pg.quote_ident(word) AS
    CASE WHEN regexp_full_match(word, '[a-z_][a-z0-9_]*') THEN word ELSE '"' || replace(word, '"', '""') || '"' END;

CREATE MACRO $pg.pg_namespace() AS TABLE
    SELECT oid, schema_name AS nspname, 10 AS nspowner, NULL::TEXT[] AS nspacl
    FROM duckdb_schemas() WHERE database_name = current_database()
    UNION ALL VALUES (11, 'pg_catalog', 10, NULL), (12, 'information_schema', 10, NULL);

CREATE MACRO $pg.pg_type() AS TABLE
    WITH plain(typname, oid, typarray, typlen, typcategory, title) AS (VALUES $types)
    SELECT *, 11 AS typnamespace, 10 AS typowner, 'b' AS typtype, 0 AS typrelid, 0 AS typbasetype, -1 AS typtypmod,
        0 AS typndims, 0 AS typcollation, false AS typnotnull, true AS typisdefined, ',' AS typdelim,
        NULL::TEXT AS typdefault, 'p' AS typstorage, NULL::TEXT[] AS typacl, 0 AS typreceive
    FROM (
        SELECT *, 0 AS typelem, typname || 'in' AS typinput FROM plain
        UNION ALL
        SELECT '_' || typname, typarray, 0, -1, 'A', title || '[]', oid, 'array_in' FROM plain
    );

-- Precision and scale are packed into one number, as in PostgreSQL.
CREATE MACRO $pg.format_type(type_oid, modifier) AS
    regexp_replace(
        (SELECT map(list(t.oid::BIGINT), list(t.title)) FROM $pg.pg_type() t)[type_oid::BIGINT],
        '^numeric',
        CASE WHEN modifier::BIGINT > 4
            THEN 'numeric(' || ((modifier::BIGINT - 4) >> 16) || ',' || ((modifier::BIGINT - 4) & 65535) || ')'
            ELSE 'numeric' END);
CREATE MACRO $pg.regtype_name(type_oid) AS $pg.format_type(type_oid, NULL);
CREATE MACRO $pg.to_regtype(type_name) AS coalesce(
    TRY_CAST(type_name AS BIGINT),
    (SELECT map(list(n.name), list(n.oid)) FROM (
        SELECT DISTINCT unnest([t.typname, t.title]) AS name, t.oid FROM $pg.pg_type() t) n)[type_name::TEXT]);

CREATE MACRO $pg.pg_table_columns() AS TABLE
    SELECT c.*,
        CASE WHEN c.depth > 1 OR (c.depth = 1 AND known.oid = 114) THEN 114
            WHEN c.depth = 1 THEN coalesce(known.array_oid, 1009) ELSE coalesce(known.oid, 25) END AS type_oid,
        CASE WHEN c.data_type ^@ 'DECIMAL' AND c.depth = 0
            THEN (c.numeric_precision << 16) + c.numeric_scale + 4 ELSE -1 END AS modifier
    FROM (
        SELECT *, len(string_split(regexp_extract(data_type, '(\[\d*\])*$$'), '[')) - 1 AS depth
        FROM duckdb_columns() WHERE database_name = current_database() AND NOT internal
    ) c
    LEFT JOIN (VALUES $for_duckdb) known(name, oid, array_oid) ON known.name = regexp_extract(c.data_type, '^[\w ]+');

-- DuckDB gives constraints no oid. A key's index shares the one that is made up here.
CREATE MACRO $pg.pg_constraint() AS TABLE
    WITH made AS (
        SELECT *, 1000000000 + row_number() OVER (ORDER BY table_oid, constraint_index) AS oid,
            lower(left(constraint_type, 1)) AS contype
        FROM duckdb_constraints() WHERE database_name = current_database() AND constraint_type <> 'NOT NULL'
    )
    SELECT k.oid, k.constraint_name AS conname, k.schema_oid AS connamespace, k.contype, k.table_oid AS conrelid,
        [(place + 1)::SMALLINT FOR place IN k.constraint_column_indexes] AS conkey,
        CASE WHEN k.contype IN ('p', 'u') THEN k.oid ELSE coalesce(target.oid, 0) END AS conindid,
        coalesce(target.table_oid, 0) AS confrelid,
        [(place + 1)::SMALLINT FOR place IN target.constraint_column_indexes] AS confkey,
        false AS condeferrable, false AS condeferred, true AS convalidated, true AS conislocal, false AS connoinherit,
        0 AS contypid, 0 AS conparentid, 'a' AS confupdtype, 'a' AS confdeltype, 's' AS confmatchtype,
        regexp_replace(k.constraint_text, '^(PRIMARY KEY|UNIQUE|CHECK)\(', '\1 (') AS definition
    FROM made k
    LEFT JOIN made target ON k.contype = 'f' AND target.contype IN ('p', 'u') AND target.schema_oid = k.schema_oid
        AND lower(target.table_name) = lower(k.referenced_table)
        AND lower(target.constraint_column_names::TEXT) = lower(k.referenced_column_names::TEXT)
    QUALIFY row_number() OVER (PARTITION BY k.oid ORDER BY target.oid) = 1;

CREATE MACRO $pg.pg_index() AS TABLE
    WITH names AS (
        SELECT table_oid, list(column_name ORDER BY column_index) AS columns FROM $pg.pg_table_columns() GROUP BY ALL
    ),
    made AS (
        SELECT k.oid AS indexrelid, k.conrelid AS indrelid, k.conname AS name, k.connamespace AS namespace,
            true AS indisunique, k.contype = 'p' AS indisprimary, [n.columns[place] FOR place IN k.conkey] AS parts,
            n.columns
        FROM $pg.pg_constraint() k JOIN names n ON n.table_oid = k.conrelid WHERE k.contype IN ('p', 'u')
        UNION ALL
        SELECT i.index_oid, i.table_oid, i.index_name, i.schema_oid, i.is_unique, false,
            [trim(part, '"') FOR part IN TRY_CAST(i.expressions AS TEXT[])], n.columns
        FROM duckdb_indexes() i JOIN names n USING (table_oid)
    )
    SELECT * EXCLUDE (columns), [coalesce(list_position(columns, part), 0)::SMALLINT FOR part IN parts] AS indkey,
        len(parts) AS indnatts, len(parts) AS indnkeyatts, [0::SMALLINT FOR part IN parts] AS indoption,
        [0 FOR part IN parts] AS indclass, [0 FOR part IN parts] AS indcollation, true AS indisvalid,
        true AS indisready, true AS indislive, true AS indimmediate, false AS indisclustered, false AS indisreplident,
        false AS indisexclusion, false AS indnullsnotdistinct, NULL::TEXT AS indpred, NULL::TEXT AS indexprs
    FROM made;

CREATE MACRO $pg.pg_class() AS TABLE
    SELECT *, 10 AS relowner, 'p' AS relpersistence, 0 AS reltype, 0 AS reloftype, 0 AS reltablespace,
        0 AS reltoastrelid, 0 AS relpages, CASE relkind WHEN 'i' THEN 403 ELSE 0 END AS relam,
        relkind = 'r' AS relhasindex, relkind = 'r' AS relhastriggers, false AS relhasrules, false AS relhasoids,
        false AS relhassubclass, false AS relrowsecurity, false AS relforcerowsecurity, false AS relispartition,
        true AS relispopulated, false AS relisshared, 'd' AS relreplident, NULL::TEXT[] AS reloptions,
        NULL::TEXT[] AS relacl, NULL::TEXT AS relpartbound
    FROM (
        SELECT table_oid AS oid, table_name AS relname, schema_oid AS relnamespace, 'r' AS relkind,
            estimated_size::FLOAT AS reltuples, column_count AS relnatts, check_constraint_count AS relchecks, comment
        FROM duckdb_tables() WHERE database_name = current_database()
        UNION ALL
        SELECT view_oid, view_name, schema_oid, 'v', 0, column_count, 0, comment
        FROM duckdb_views() WHERE database_name = current_database() AND NOT internal
        UNION ALL
        SELECT indexrelid, name, namespace, 'i', 0, indnatts, 0, NULL FROM $pg.pg_index()
    );

CREATE MACRO $pg.pg_attribute() AS TABLE
    WITH of_tables AS (
        SELECT table_oid AS attrelid, column_name AS attname, column_index::SMALLINT AS attnum, type_oid AS atttypid,
            modifier AS atttypmod, NOT is_nullable AS attnotnull, column_default IS NOT NULL AS atthasdef
        FROM $pg.pg_table_columns()
    )
    SELECT a.*, t.typlen AS attlen, false AS attisdropped, '' AS attidentity, '' AS attgenerated, 0 AS attcollation,
        0 AS attndims, 'p' AS attstorage, '' AS attcompression, -1 AS attstattarget, true AS attislocal,
        NULL::TEXT[] AS attacl, NULL::TEXT[] AS attoptions, NULL::TEXT[] AS attfdwoptions
    FROM (
        FROM of_tables
        UNION ALL
        SELECT c.* REPLACE (i.indexrelid AS attrelid, list_position(i.indkey, c.attnum)::SMALLINT AS attnum)
        FROM $pg.pg_index() i JOIN of_tables c ON c.attrelid = i.indrelid AND list_contains(i.indkey, c.attnum)
    ) a JOIN $pg.pg_type() t ON t.oid = a.atttypid;

CREATE MACRO $pg.pg_attrdef() AS TABLE
    SELECT table_oid AS adrelid, column_index AS adnum, column_default AS adbin, column_default AS adsrc
    FROM $pg.pg_table_columns() WHERE column_default IS NOT NULL;

CREATE MACRO $pg.pg_description() AS TABLE
    SELECT oid AS objoid, 1259 AS classoid, 0 AS objsubid, comment AS description
    FROM $pg.pg_class() WHERE comment IS NOT NULL
    UNION ALL
    SELECT table_oid, 1259, column_index, comment FROM $pg.pg_table_columns() WHERE comment IS NOT NULL;

CREATE MACRO $pg.pg_database() AS TABLE
    SELECT 1 AS oid, current_database() AS datname, 10 AS datdba, 6 AS encoding, 'C' AS datcollate, 'C' AS datctype,
        false AS datistemplate, true AS datallowconn, -1 AS datconnlimit, NULL::TEXT[] AS datacl, 0 AS dattablespace,
        'c' AS datlocprovider, NULL::TEXT AS daticulocale;
CREATE MACRO $pg.pg_tables() AS TABLE
    SELECT schema_name AS schemaname, table_name AS tablename, 'duckmine' AS tableowner
    FROM duckdb_tables() WHERE database_name = current_database();
CREATE MACRO $pg.pg_views() AS TABLE
    SELECT view_oid AS oid, schema_name AS schemaname, view_name AS viewname, 'duckmine' AS viewowner,
        regexp_replace(sql, '(?s)^CREATE VIEW .*? AS ', '') AS definition
    FROM duckdb_views() WHERE database_name = current_database() AND NOT internal;
CREATE MACRO $pg.pg_settings(names, settings) AS TABLE SELECT unnest(names) AS name, unnest(settings) AS setting;
CREATE MACRO $pg.client_setting(name, names, settings) AS settings[list_position(names, lower(name))];
CREATE MACRO $pg.pg_roles() AS TABLE SELECT 10 AS oid, 'duckmine' AS rolname, false AS rolsuper;
CREATE MACRO $pg.pg_am() AS TABLE SELECT 403 AS oid, 'btree' AS amname, 'i' AS amtype;

-- Things that the database has none of. Enums are sent as text.
CREATE MACRO $pg.pg_enum() AS TABLE SELECT 0 AS oid, 0 AS enumtypid, 0 AS enumsortorder, '' AS enumlabel LIMIT 0;
CREATE MACRO $pg.pg_collation() AS TABLE SELECT 0 AS oid, '' AS collname, 0 AS collnamespace LIMIT 0;
CREATE MACRO $pg.pg_opclass() AS TABLE SELECT 0 AS oid, '' AS opcname, true AS opcdefault LIMIT 0;
CREATE MACRO $pg.pg_range() AS TABLE SELECT 0 AS rngtypid, 0 AS rngsubtype, 0 AS rngmultitypid LIMIT 0;
CREATE MACRO $pg.pg_inherits() AS TABLE
    SELECT 0 AS inhrelid, 0 AS inhparent, 0 AS inhseqno, false AS inhdetachpending LIMIT 0;
CREATE MACRO $pg.pg_policy() AS TABLE
    SELECT 0 AS polrelid, '' AS polname, true AS polpermissive, [0] AS polroles, '' AS polqual, '' AS polwithcheck,
        '' AS polcmd LIMIT 0;
CREATE MACRO $pg.pg_statistic_ext() AS TABLE
    SELECT 0 AS oid, 0 AS stxrelid, 0 AS stxnamespace, '' AS stxname, [''] AS stxkind, 0 AS stxstattarget LIMIT 0;
CREATE MACRO $pg.pg_publication() AS TABLE SELECT 0 AS oid, '' AS pubname, false AS puballtables LIMIT 0;
CREATE MACRO $pg.pg_publication_namespace() AS TABLE SELECT 0 AS pnpubid, 0 AS pnnspid LIMIT 0;
CREATE MACRO $pg.pg_publication_rel() AS TABLE
    SELECT 0 AS prpubid, 0 AS prrelid, '' AS prqual, [0] AS prattrs LIMIT 0;
CREATE MACRO $pg.pg_trigger() AS TABLE
    SELECT 0 AS oid, 0 AS tgrelid, 0 AS tgparentid, 0 AS tgconstraint, '' AS tgname, '' AS tgenabled,
        false AS tgisinternal LIMIT 0;
CREATE MACRO $pg.pg_matviews() AS TABLE SELECT '' AS schemaname, '' AS matviewname LIMIT 0;
CREATE MACRO $pg.pg_get_serial_sequence(relation, name) AS NULL::TEXT;
CREATE MACRO $pg.pg_get_statisticsobjdef_columns(object) AS NULL::TEXT;
CREATE MACRO $pg.pg_get_triggerdef(object, pretty := false) AS NULL::TEXT;
CREATE MACRO $pg.pg_relation_is_publishable(relation) AS false;

CREATE MACRO $pg.pg_backend_pid() AS current_connection_id()::INTEGER;
CREATE MACRO $pg.pg_get_userbyid(role) AS 'duckmine';
CREATE MACRO $pg.pg_encoding_to_char(encoding) AS 'UTF8';
CREATE MACRO $pg.pg_get_expr(expression, relation, pretty := false) AS expression;
CREATE MACRO $pg.pg_relation_names() AS TABLE
    SELECT c.oid, c.relname, list_contains(current_schemas(true), n.nspname) AS visible,
        $pg.quote_ident(n.nspname) || '.' || $pg.quote_ident(c.relname) AS qualified,
        CASE WHEN visible THEN $pg.quote_ident(c.relname) ELSE qualified END AS shortest
    FROM $pg.pg_class() c JOIN $pg.pg_namespace() n ON n.oid = c.relnamespace;
CREATE MACRO $pg.pg_table_is_visible(relation) AS
    list_contains((SELECT list(r.oid) FROM $pg.pg_relation_names() r WHERE r.visible), relation::BIGINT);
CREATE MACRO $pg.regclass_name(relation) AS
    (SELECT map(list(r.oid), list(r.shortest)) FROM $pg.pg_relation_names() r)[relation::BIGINT];
CREATE MACRO $pg.to_regclass(relation) AS coalesce(
    TRY_CAST(relation AS BIGINT),
    CASE WHEN relation::TEXT IN ('pg_class', 'pg_catalog.pg_class') THEN 1259 END,
    (SELECT map(list(n.name), list(n.oid)) FROM (
        SELECT name, min(oid) AS oid FROM (
            SELECT lower(replace(unnest([r.shortest, r.qualified]), '"', '')) AS name, r.oid
            FROM $pg.pg_relation_names() r) GROUP BY name) n)[lower(replace(relation::TEXT, '"', ''))]);
CREATE MACRO $pg.pg_get_constraintdef(object, pretty := false) AS
    (SELECT map(list(k.oid), list(k.definition)) FROM $pg.pg_constraint() k)[object::BIGINT];
CREATE MACRO $pg.pg_get_viewdef(object, pretty := false) AS
    (SELECT map(list(v.oid), list(v.definition)) FROM $pg.pg_views() v)[object::BIGINT];
CREATE MACRO $pg.pg_get_indexdef(object, place := 0, pretty := false) AS (
    SELECT map(list(i.indexrelid), list(list_prepend(
        concat('CREATE ', CASE WHEN i.indisunique THEN 'UNIQUE ' END, 'INDEX ', $pg.quote_ident(i.name), ' ON ',
            r.shortest, ' USING btree (', array_to_string(i.parts, ', '), ')'),
        i.parts)))
    FROM $pg.pg_index() i JOIN $pg.pg_relation_names() r ON r.oid = i.indrelid)[object::BIGINT][place + 1];
CREATE MACRO $pg.col_description(object, place) AS
    (SELECT map(list(d.objoid || '.' || d.objsubid), list(d.description)) FROM $pg.pg_description() d)[
        object || '.' || place];
CREATE MACRO $pg.obj_description(object, kind := NULL) AS $pg.col_description(object, 0);

CREATE MACRO $pg.information_schema_schemata() AS TABLE
    FROM system.information_schema.schemata WHERE catalog_name = current_database();
CREATE MACRO $pg.information_schema_columns() AS TABLE
    SELECT i.* REPLACE (
        CASE t.typcategory WHEN 'A' THEN 'ARRAY' ELSE t.title END AS data_type,
        'pg_catalog' AS udt_schema, t.typname AS udt_name)
    FROM system.information_schema.columns i
    JOIN $pg.pg_table_columns() c ON (c.database_name, c.schema_name, c.table_name, c.column_name)
        = (i.table_catalog, i.table_schema, i.table_name, i.column_name)
    JOIN $pg.pg_type() t ON t.oid = c.type_oid;

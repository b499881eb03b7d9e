-- The facts of doctor.Database, as one JSON object. It reads only catalogs that every login may read.
-- $1 and $2 name the outbox, $3 is the publication, and $4 the connector's role.
-- $5, $6 and $7 are the outbox's payload, status and seq columns.
WITH outbox AS (
    SELECT c.* FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE n.nspname = $1 AND c.relname = $2 AND c.relkind IN ('r', 'p')
), family AS (
    SELECT oid FROM outbox UNION SELECT relid::oid FROM outbox, pg_partition_tree(outbox.oid)
), columns AS (
    SELECT attname, attnum, jsonb_build_object(
        'Type', atttypid::regtype::text, 'MayUpdate', has_column_privilege(attrelid, attnum, 'UPDATE')) AS facts
    FROM pg_attribute JOIN outbox ON attrelid = outbox.oid WHERE attnum > 0 AND NOT attisdropped
), roles AS (
    SELECT r.oid, rolname, jsonb_build_object(
        'Name', rolname, 'Superuser', rolsuper, 'Login', rolcanlogin,
        'Replication', rolsuper OR rolreplication OR pg_has_role(r.oid, to_regrole('rds_replication'), 'member'),
        'BypassRLS', rolsuper OR rolbypassrls OR (pg_has_role(r.oid, o.relowner, 'usage') AND NOT o.relforcerowsecurity),
        'Connect', has_database_privilege(r.oid, current_database(), 'CONNECT'),
        'Usage', has_schema_privilege(r.oid, o.relnamespace, 'USAGE'),
        'Select', has_table_privilege(r.oid, o.oid, 'SELECT')
    ) AS facts
    FROM pg_roles r LEFT JOIN outbox o ON true WHERE rolname IN (current_user, $4)
), published AS (
    SELECT jsonb_build_object(
        'Schema', t.schemaname, 'Name', t.tablename, 'Outbox', c.oid IN (SELECT oid FROM family),
        'Unidentified', (
            SELECT jsonb_agg(jsonb_build_object('Schema', home.nspname, 'Name', leaf.relname))
            FROM (SELECT c.oid UNION SELECT relid::oid FROM pg_partition_tree(c.oid)) AS tree (oid)
            JOIN pg_class leaf USING (oid) JOIN pg_namespace home ON home.oid = leaf.relnamespace
            WHERE leaf.relkind = 'r' AND leaf.relreplident <> 'f' AND NOT EXISTS (
                SELECT FROM pg_index WHERE indrelid = leaf.oid AND indimmediate
                    AND (leaf.relreplident = 'd' AND indisprimary OR leaf.relreplident = 'i' AND indisreplident))),
        'RowFilter', to_jsonb(t)->'rowfilter', 'Columns', to_jsonb(t)->'attnames',
        'MayInsert', has_any_column_privilege(r.oid, c.oid, 'INSERT'),
        'MayUpdate', has_any_column_privilege(r.oid, c.oid, 'UPDATE')
    ) AS facts
    FROM pg_publication_tables t
    JOIN pg_namespace n ON n.nspname = t.schemaname
    JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = t.tablename
    LEFT JOIN roles r ON r.rolname = $4
    WHERE t.pubname = $3 ORDER BY t.schemaname, t.tablename
)
SELECT jsonb_build_object(
    'WALLevel', current_setting('wal_level'),
    'MaxSlots', current_setting('max_replication_slots')::int,
    'MaxSenders', current_setting('max_wal_senders')::int,
    'BusySenders', (SELECT count(*) FROM pg_stat_replication),
    'SyncStandbySlots', current_setting('synchronized_standby_slots', true),
    'Router', (SELECT facts FROM roles WHERE rolname = current_user),
    'Debezium', (SELECT facts FROM roles WHERE rolname = $4),
    'Table', (
        SELECT jsonb_build_object(
            'Partitioned', relkind = 'p', 'RowSecurity', relrowsecurity,
            'Columns', (SELECT jsonb_object_agg(attname, facts) FROM columns),
            'SizeChecked', EXISTS (
                SELECT FROM pg_constraint WHERE conrelid = outbox.oid AND contype = 'c'
                    AND (SELECT attnum FROM columns WHERE attname = $5) = ANY (conkey)
                    AND pg_get_constraintdef(pg_constraint.oid) ~ '(length|pg_column_size)\(.*<'),
            'PendingIndexed', EXISTS (
                SELECT FROM pg_index WHERE indrelid = outbox.oid AND indisvalid AND (
                    pg_get_expr(indpred, indrelid) ~ 'PENDING' AND indkey[0] = (SELECT attnum FROM columns WHERE attname = $7)
                    OR indkey[0] = (SELECT attnum FROM columns WHERE attname = $6)
                        AND indkey[1] = (SELECT attnum FROM columns WHERE attname = $7))),
            'Unlogged', (
                SELECT jsonb_agg(jsonb_build_object('Schema', nspname, 'Name', c.relname))
                FROM family JOIN pg_class c USING (oid) JOIN pg_namespace n ON n.oid = c.relnamespace
                WHERE c.relpersistence <> 'p' AND c.relkind = 'r'))
        FROM outbox),
    'Publication', (
        SELECT jsonb_build_object(
            'AllTables', puballtables, 'ViaRoot', pubviaroot, 'Insert', pubinsert, 'Update', pubupdate, 'Delete', pubdelete,
            'Tables', (SELECT jsonb_agg(facts) FROM published))
        FROM pg_publication WHERE pubname = $3)
)

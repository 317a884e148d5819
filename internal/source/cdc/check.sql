{{/* set-up: see the type setUp. $1 is the slot. Hosted databases have roles that stand in for the attribute replication. */}}
{{define "set-up"}}
select quote_ident(current_user), quote_ident(current_database()), pg_is_in_recovery(), current_setting('wal_level'),
    (select rolsuper or rolreplication from pg_roles where rolname = current_user)
        or exists (select from pg_roles where rolname = 'rds_replication' and pg_has_role(oid, 'member')),
    has_database_privilege(current_database(), 'create'),
    exists (select from pg_replication_slots where slot_name = $1),
    exists (select from pg_replication_slots where slot_name = $1 and active),
    current_setting('max_replication_slots')::int, (select count(*) from pg_replication_slots),
    current_setting('max_wal_senders')::int, (select count(*) from pg_stat_replication),
    current_setting('max_slot_wal_keep_size') <> '-1', current_setting('synchronous_standby_names') like '%*%',
    current_setting('default_transaction_read_only')::boolean
{{end}}

{{/* access: see the type access. $1 is the tables, and $2 the publications. */}}
{{define "access"}}
select c.oid, c.oid::regclass::text, quote_ident(n.nspname), quote_ident(pg_get_userbyid(c.relowner)),
    has_schema_privilege(n.oid, 'usage'), has_table_privilege(c.oid, 'select'), row_security_active(c.oid),
    pg_has_role(c.relowner, 'usage') or exists (
        select from pg_publication_rel r join pg_publication p on p.oid = r.prpubid where r.prrelid = c.oid and p.pubname = any($2::text[])),
    (select rolsuper from pg_roles where oid = c.relowner)
from pg_class c join pg_namespace n on n.oid = c.relnamespace
where c.oid = any($1::oid[])
order by 2
{{end}}

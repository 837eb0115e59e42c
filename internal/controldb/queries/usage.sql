-- name: ReadUsage :one
-- With the tenant locked, the time is later than that of any admission before it.
select statement_timestamp()::timestamptz as now, t.plan, t.stored_bytes, t.bucket_full_at,
    coalesce(u.reports, 0)::integer as reports, coalesce(u.bytes, 0)::bigint as bytes,
    coalesce(u.compute, '0')::interval as compute, coalesce(u.download_bytes, 0)::bigint as download_bytes,
    (select count(*) from spillway.reports r where r.tenant_id = t.id and r.status = 'queued') as queued
from spillway.tenants t
left join spillway.usage u on u.tenant_id = t.id and u.day = (statement_timestamp() at time zone 'UTC')::date
where t.id = $1;

-- name: ReadUserUsage :one
select bucket_full_at, (case when day = (sqlc.arg(now)::timestamptz at time zone 'UTC')::date then reports else 0 end)::integer as reports
from spillway.user_usage where tenant_id = sqlc.arg(tenant_id) and user_id = sqlc.arg(user_id);

-- name: WriteUserUsage :exec
insert into spillway.user_usage (tenant_id, user_id, bucket_full_at, day, reports)
values (sqlc.arg(tenant_id), sqlc.arg(user_id), sqlc.arg(bucket_full_at), (sqlc.arg(now)::timestamptz at time zone 'UTC')::date, sqlc.arg(reports))
on conflict (tenant_id, user_id) do update set bucket_full_at = excluded.bucket_full_at, day = excluded.day, reports = excluded.reports;

-- name: FindStorageRelief :one
-- The time by which files of at least that many bytes will have expired.
select coalesce(min(expires_at), now())::timestamptz from (
    select r.expires_at, sum(r.byte_count) over (order by r.expires_at) as freed
    from spillway.reports r where r.tenant_id = sqlc.arg(tenant_id) and r.status = 'succeeded') files
where freed >= sqlc.arg(bytes)::bigint;

-- name: ChargeDownload :exec
with report as (update spillway.reports set download_charged_at = now() where id = $1 returning tenant_id, byte_count)
insert into spillway.usage (tenant_id, day, download_bytes) select tenant_id, (now() at time zone 'UTC')::date, byte_count from report
on conflict (tenant_id, day) do update set download_bytes = usage.download_bytes + excluded.download_bytes;

-- name: ChargeRunningTime :exec
update spillway.reports
set compute = case when status = 'running' then compute_at_claim + (statement_timestamp() - claimed_at) else compute end
    + case when sqlc.arg(canceled)::boolean then compute_forgiven else interval '0' end
where tenant_id = sqlc.arg(tenant_id) and id = sqlc.arg(id) and status in ('queued', 'running');

-- name: RefundReport :exec
with report as (update spillway.reports set compute = '0' where id = $1 returning tenant_id, created_by, (created_at at time zone 'UTC')::date as day),
share as (
    update spillway.user_usage s set reports = greatest(s.reports - 1, 0) from report
    where s.tenant_id = report.tenant_id and s.user_id = report.created_by and s.day = report.day
)
update spillway.usage u set reports = u.reports - 1 from report where u.tenant_id = report.tenant_id and u.day = report.day;

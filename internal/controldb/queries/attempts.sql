-- name: PeekReport :one
select attempts, crashes from spillway.reports where id = $1 and status = 'queued' and has_slot;

-- name: ClaimReport :one
update spillway.reports r
set status = 'running', fence = fence + 1, attempts = attempts + 1, check_at = null,
    lease_until = now() + sqlc.arg(lease)::interval, object_key = sqlc.arg(key_prefix)::text || r.id || '-' || (fence + 1),
    started_at = coalesce(started_at, now())
from spillway.tenants t
where r.id = sqlc.arg(id) and r.status = 'queued' and r.has_slot and t.id = r.tenant_id
returning r.tenant_id, t.plan, r.request, r.fence, r.attempts, r.object_key;

-- name: RenewLease :execrows
update spillway.reports
set lease_until = now() + sqlc.arg(lease)::interval, row_count = sqlc.arg(row_count), byte_count = sqlc.arg(byte_count), estimated_rows = sqlc.arg(estimated_rows)
where id = sqlc.arg(id) and fence = sqlc.arg(fence) and lease_until > now();

-- name: LockAttempt :one
select attempts, (lease_until <= statement_timestamp())::boolean as lapsed,
    (lease_until - sqlc.arg(lease)::interval < pg_postmaster_start_time())::boolean as renewed_before_restart
from spillway.reports where id = sqlc.arg(id) and fence = sqlc.arg(fence) and status = 'running' for no key update;

-- name: PublishReport :exec
with report as (
    update spillway.reports
    set status = 'succeeded', has_slot = false, lease_until = null, finished_at = statement_timestamp(),
        expires_at = statement_timestamp() + sqlc.arg(retention)::interval,
        row_count = sqlc.arg(row_count), byte_count = sqlc.arg(byte_count), estimated_rows = sqlc.arg(estimated_rows), sha256 = sqlc.arg(sha256), snapshot_at = sqlc.arg(snapshot_at)
    where id = sqlc.arg(id) and fence = sqlc.arg(fence) returning tenant_id, byte_count
)
insert into spillway.usage (tenant_id, day, bytes) select tenant_id, (now() at time zone 'UTC')::date, byte_count from report
on conflict (tenant_id, day) do update set bytes = usage.bytes + excluded.bytes;

-- name: RequeueReport :exec
update spillway.reports
set status = 'queued', lease_until = null, object_key = null, row_count = 0, byte_count = 0,
    check_at = now() + sqlc.arg(delay)::interval, crashes = crashes + sqlc.arg(crashes), attempts = sqlc.arg(attempts),
    started_at = case when sqlc.arg(attempts) > 0 then started_at end
where id = sqlc.arg(id) and fence = sqlc.arg(fence);

-- name: DiscardObject :exec
-- For a worker that finds it has lost its report, and may have written after the key was last collected.
insert into spillway.garbage (object_key, tenant_id)
select sqlc.arg(object_key)::text, sqlc.arg(tenant_id)::text
where not exists (select from spillway.reports r where r.id = sqlc.arg(id) and r.object_key = sqlc.arg(object_key)::text)
on conflict (object_key) do update set due_at = excluded.due_at, passes_left = excluded.passes_left;

-- name: StallReports :many
-- Time counts only between two sightings of an outage that are close together.
update spillway.reports
set stalled = stalled + case when stalled_at > now() - interval '30 seconds' then now() - stalled_at else interval '0' end,
    stalled_at = now()
where id in (select s.id from spillway.reports s where s.id = any(sqlc.arg(ids)::text[]) and s.check_at is not null for no key update skip locked)
returning id, tenant_id, stalled;

-- name: RefundReport :execrows
with report as (select r.tenant_id, r.created_at from spillway.reports r where r.id = $1 and r.status = 'queued' for no key update)
update spillway.usage u set reports = u.reports - 1 from report
where u.tenant_id = report.tenant_id and u.day = (report.created_at at time zone 'UTC')::date;

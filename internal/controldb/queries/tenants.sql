-- name: CreateTenant :execrows
insert into spillway.tenants (id, plan) values ($1, $2) on conflict do nothing;

-- name: ListTenants :many
select * from spillway.tenants order by id;

-- name: DescribeTenant :one
select sqlc.embed(t),
    (select count(*) from spillway.api_keys k where k.tenant_id = t.id and k.revoked_at is null) as live_keys,
    (select count(*) from spillway.reports r where r.tenant_id = t.id and r.status = 'queued') as queued,
    (select count(*) from spillway.reports r where r.tenant_id = t.id and r.status = 'running') as running
from spillway.tenants t where t.id = $1;

-- name: SuspendTenant :execrows
update spillway.tenants set suspended = $2 where id = $1;

-- name: ThrottleTenant :execrows
update spillway.tenants set throttle = $2 where id = $1;

-- name: SetPlan :execrows
update spillway.tenants set plan = $2 where id = $1;

-- name: LockRunningReports :exec
select id from spillway.reports where tenant_id = $1 and status = 'running' for update;

-- name: DeleteTenant :exec
delete from spillway.tenants where id = $1;

-- name: LockTenant :one
select * from spillway.tenants where id = $1 for no key update;

-- name: CreateKey :execrows
insert into spillway.api_keys (id, tenant_id, name, sha256)
select sqlc.arg(id), t.id, sqlc.arg(name), sqlc.arg(sha256) from spillway.tenants t where t.id = sqlc.arg(tenant_id);

-- name: ListKeys :many
select id, tenant_id, name, created_at, revoked_at from spillway.api_keys
where sqlc.arg(tenant_id)::text in ('', tenant_id) order by tenant_id, created_at;

-- name: RevokeKey :execrows
update spillway.api_keys set revoked_at = coalesce(revoked_at, now()) where id = $1 or sha256 = $2;

-- name: KeyVersion :one
select version from spillway.key_version;

-- name: ListCallers :many
select k.sha256, k.id, k.tenant_id, t.plan, t.suspended, t.throttle
from spillway.api_keys k join spillway.tenants t on t.id = k.tenant_id where k.revoked_at is null;

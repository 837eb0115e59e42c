-- name: CreateTenant :execrows
insert into spillway.tenants (id, plan) values ($1, $2) on conflict do nothing;

-- name: ListTenants :many
select * from spillway.tenants order by id;

-- name: DescribeTenant :one
select t.id, t.plan, t.created_at,
    (select count(*) from spillway.api_keys k where k.tenant_id = t.id and k.revoked_at is null) as live_keys,
    (select count(*) from spillway.reports r where r.tenant_id = t.id and r.status = 'queued') as queued,
    (select count(*) from spillway.reports r where r.tenant_id = t.id and r.status = 'running') as running,
    coalesce(u.reports, 0)::integer as reports_today,
    coalesce(u.bytes, 0)::bigint as bytes_today
from spillway.tenants t
left join spillway.usage u on u.tenant_id = t.id and u.day = (now() at time zone 'UTC')::date
where t.id = $1;

-- name: DeleteTenant :execrows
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

-- name: FindCaller :one
select k.id, k.tenant_id, t.plan from spillway.api_keys k join spillway.tenants t on t.id = k.tenant_id
where k.sha256 = $1 and k.revoked_at is null;

-- name: GetReport :one
select * from spillway.reports where tenant_id = sqlc.arg(tenant_id) and id = sqlc.arg(id) and sqlc.arg(scope)::text in ('', scope);

-- name: ListReports :many
-- Only one of the branches runs, and each has an index.
with listed as not materialized (
    select r.number, r.request_bytes, r.status, r.scope, r.schedule_id from spillway.reports r
    where r.tenant_id = sqlc.arg(tenant_id) and r.number < sqlc.arg(before)
        and sqlc.arg(status)::text in ('', r.status) and sqlc.arg(scope)::text in ('', r.scope)
)
(select number, request_bytes from listed where sqlc.arg(schedule_id)::text <> '' and schedule_id = sqlc.arg(schedule_id)::text
    order by number desc limit sqlc.arg(most))
union all
(select number, request_bytes from listed where sqlc.arg(schedule_id)::text = '' and sqlc.arg(scope)::text <> '' and scope = sqlc.arg(scope)::text and scope <> ''
    order by number desc limit sqlc.arg(most))
union all
(select number, request_bytes from listed where sqlc.arg(schedule_id)::text || sqlc.arg(scope)::text = '' and sqlc.arg(status)::text <> '' and status = sqlc.arg(status)::text
    order by number desc limit sqlc.arg(most))
union all
(select number, request_bytes from listed where sqlc.arg(schedule_id)::text || sqlc.arg(scope)::text || sqlc.arg(status)::text = ''
    order by number desc limit sqlc.arg(most))
order by number desc;

-- name: GetReports :many
select * from spillway.reports where tenant_id = sqlc.arg(tenant_id) and number = any(sqlc.arg(numbers)::bigint[]) order by number desc;

-- name: EndReport :one
-- Cancels or fails a report that has not finished.
update spillway.reports
set status = sqlc.arg(status), error_code = sqlc.arg(error_code), error_message = sqlc.arg(error_message), finished_at = statement_timestamp(),
    has_slot = false, check_at = null, lease_until = null, object_key = null
where tenant_id = sqlc.arg(tenant_id) and id = sqlc.arg(id) and status in ('queued', 'running')
returning *;

-- name: DeleteReport :one
delete from spillway.reports where tenant_id = $1 and id = $2 returning status, object_key;

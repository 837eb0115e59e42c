-- name: GetReport :one
select * from spillway.reports where tenant_id = $1 and id = $2;

-- name: ListReports :many
select number, request_bytes from spillway.reports
where tenant_id = sqlc.arg(tenant_id) and number < sqlc.arg(before) and sqlc.arg(schedule_id)::text in ('', schedule_id)
order by number desc limit sqlc.arg(most);

-- name: ListReportsByStatus :many
select number, request_bytes from spillway.reports
where tenant_id = sqlc.arg(tenant_id) and status = sqlc.arg(status) and number < sqlc.arg(before) and sqlc.arg(schedule_id)::text in ('', schedule_id)
order by number desc limit sqlc.arg(most);

-- name: GetReports :many
select * from spillway.reports where tenant_id = sqlc.arg(tenant_id) and number = any(sqlc.arg(numbers)::bigint[]) order by number desc;

-- name: EndReport :execrows
-- Cancels or fails a report that has not finished.
update spillway.reports
set status = sqlc.arg(status), error_code = sqlc.arg(error_code), error_message = sqlc.arg(error_message), finished_at = statement_timestamp(),
    has_slot = false, check_at = null, lease_until = null, object_key = null
where tenant_id = sqlc.arg(tenant_id) and id = sqlc.arg(id) and status in ('queued', 'running');

-- name: DeleteReport :one
delete from spillway.reports where tenant_id = $1 and id = $2 returning status, object_key;

-- +goose Up
create table spillway.tenants (
    id text collate "C" primary key,
    plan text not null,
    -- A token that was issued before this does not change the plan.
    plan_set_at timestamptz not null default 'epoch',
    created_at timestamptz not null default now(),
    suspended boolean not null default false,
    -- The operator's delay on each of its calls.
    throttle interval not null default '0',
    -- The sum over its succeeded reports, kept by a trigger.
    stored_bytes bigint not null default 0,
    -- Numbers the tenant's reports, for paging in an order with no ties.
    reports_made bigint not null default 0,
    -- The whole state of the reports_per_minute token bucket.
    bucket_full_at timestamptz not null default 'epoch'
);

-- A token does not bring these back.
create table spillway.deleted_tenants (id text collate "C" primary key);

create table spillway.api_keys (
    id text collate "C" primary key,
    tenant_id text collate "C" not null references spillway.tenants on delete cascade,
    name text not null,
    sha256 bytea not null unique,
    created_at timestamptz not null default now(),
    revoked_at timestamptz
);
create index api_keys_by_tenant on spillway.api_keys (tenant_id);

-- Each API holds all keys in memory, and reads them again when this number has changed.
create table spillway.key_version (version bigint not null);
insert into spillway.key_version values (1);
-- +goose StatementBegin
create function spillway.bump_key_version() returns trigger language plpgsql as $$
begin
    update spillway.key_version set version = version + 1;
    return null;
end
$$;
-- +goose StatementEnd
create trigger keys_changed after insert or update or delete on spillway.api_keys
    for each statement execute function spillway.bump_key_version();
create trigger terms_changed after update of plan, suspended, throttle on spillway.tenants for each row
    when ((old.plan, old.suspended, old.throttle) <> (new.plan, new.suspended, new.throttle)) execute function spillway.bump_key_version();

-- What one key or token subject has used of its tenant's report rates. Kept only where user_share is below 1.
create table spillway.user_usage (
    tenant_id text collate "C" not null references spillway.tenants on delete cascade,
    user_id text collate "C" not null,
    bucket_full_at timestamptz not null,
    day date not null,
    reports integer not null,
    primary key (tenant_id, user_id)
);

-- Kept apart from the reports, so that deleting one refunds nothing.
create table spillway.usage (
    tenant_id text collate "C" not null references spillway.tenants on delete cascade,
    day date not null,
    reports integer not null default 0,
    bytes bigint not null default 0,
    compute interval not null default '0',
    download_bytes bigint not null default 0,
    primary key (tenant_id, day)
);
create index usage_by_day on spillway.usage (day);

-- Calls that got 429. With no foreign key, counting them waits for no tenant's lock.
create table spillway.refusals (
    day date not null,
    tenant_id text collate "C" not null,
    calls bigint not null,
    primary key (day, tenant_id)
);

-- No report of such a dataset runs, or keeps a slot. The empty name stands for all.
create table spillway.pauses (
    dataset text primary key,
    created_at timestamptz not null default now()
);

-- +goose StatementBegin
create function spillway.is_paused(wanted text) returns boolean language plpgsql stable as $$
begin
    return exists (select from spillway.pauses where dataset in ('', wanted));
end $$;
-- +goose StatementEnd

create table spillway.reports (
    id text collate "C" primary key,
    tenant_id text collate "C" not null references spillway.tenants on delete cascade,
    number bigint not null,
    created_by text not null,
    -- Empty for a key. For a token, a hash of its subject and its restrictions: only an equal one sees the row.
    scope text collate "C" not null default '',
    restrictions json not null default '{}',
    schedule_id text collate "C",
    dataset text not null,
    -- Of the call that made it, for the worker's log and spans.
    request_id text not null default '',
    trace_parent text not null default '',
    -- Not jsonb, which would rewrite its numbers.
    request json not null,
    request_bytes integer not null generated always as (octet_length(request::text)) stored,
    range_start timestamptz,
    range_end timestamptz,
    filename text not null,
    status text not null default 'queued',

    -- One of the tenant's `concurrency` slots, held from the first dispatch to the end.
    has_slot boolean not null default false,
    -- Numbers the tasks sent for the report.
    dispatch integer not null default 0,
    -- Known to take a while, so it may not have a worker's last slot.
    is_long boolean not null default false,
    -- When to make sure that a task is waiting, and to send one if not.
    check_at timestamptz,
    -- How long outages have kept it from starting, and when one last did.
    stalled interval not null default '0',
    stalled_at timestamptz,

    -- Goes up with every claim, and is named by each of that claim's writes.
    fence integer not null default 0,
    -- The claims that count against the report, and those among them whose worker vanished.
    attempts integer not null default 0,
    crashes integer not null default 0,
    -- The last claim ended in an error, so the next is paid for from a retry budget.
    retrying boolean not null default false,
    lease_until timestamptz,
    object_key text,

    -- The running time charged so far, and what that was when the latest claim was made.
    compute interval not null default '0',
    compute_at_claim interval not null default '0',
    -- Spent before it was moved aside as long. It is charged only if the report is then cancelled.
    compute_forgiven interval not null default '0',
    claimed_at timestamptz,
    download_charged_at timestamptz,

    row_count bigint not null default 0,
    byte_count bigint not null default 0,
    estimated_rows bigint,
    sha256 bytea,
    snapshot_at timestamptz,
    -- Of the request, and of its dataset as the worker had it.
    fingerprint bytea,
    error_code text,
    error_message text,

    created_at timestamptz not null,
    started_at timestamptz,
    finished_at timestamptz,
    expires_at timestamptz,

    unique (tenant_id, number),
    constraint status_is_known check (status in ('queued', 'running', 'succeeded', 'failed', 'canceled', 'expired')),
    constraint finished_has_a_time check ((finished_at is null) = (status in ('queued', 'running'))),
    constraint running_holds_a_slot check (has_slot or status <> 'running'),
    constraint finished_holds_no_slot check (not has_slot or finished_at is null),
    constraint dispatched_is_checked check ((check_at is not null) = (status = 'queued' and has_slot)),
    constraint only_running_has_a_lease check ((lease_until is not null) = (status = 'running')),
    constraint only_running_or_succeeded_has_an_object check ((object_key is not null) = (status in ('running', 'succeeded'))),
    constraint succeeded_has_a_result check (status <> 'succeeded' or (sha256, snapshot_at, expires_at) is not null),
    constraint only_failed_has_an_error check ((error_code is not null) = (status = 'failed'))
);
create index reports_by_status on spillway.reports (tenant_id, status, number);
create index reports_by_scope on spillway.reports (tenant_id, scope, number) where scope <> '';
create index reports_by_schedule on spillway.reports (schedule_id, number) where schedule_id is not null;
create index reports_to_reuse on spillway.reports (tenant_id, fingerprint, scope, snapshot_at) where status = 'succeeded';
create index reports_without_slot on spillway.reports (tenant_id) where status = 'queued' and not has_slot;
create index reports_to_check on spillway.reports (check_at) where check_at is not null;
-- On the id, so that renewing a lease changes no index.
create index reports_running on spillway.reports (id) where status = 'running';
create index reports_to_expire on spillway.reports (expires_at) where status = 'succeeded';
create index reports_to_prune on spillway.reports (coalesce(expires_at, finished_at)) where status in ('failed', 'canceled', 'expired');

create table spillway.idempotency_keys (
    tenant_id text collate "C" not null,
    scope text collate "C" not null,
    key text collate "C" not null,
    request_sha256 bytea not null,
    report_id text collate "C" not null references spillway.reports on delete cascade,
    created_at timestamptz not null default now(),
    primary key (tenant_id, scope, key)
);
create index idempotency_keys_by_report on spillway.idempotency_keys (report_id);
create index idempotency_keys_by_age on spillway.idempotency_keys (created_at);

create table spillway.schedules (
    id text collate "C" primary key,
    tenant_id text collate "C" not null references spillway.tenants on delete cascade,
    scope text collate "C" not null,
    restrictions json not null,
    created_by text not null,
    created_at timestamptz not null default now(),
    definition json not null,
    -- The clock reading of the oldest occurrence that has not run, and when to try it.
    next_wall timestamp not null,
    due_at timestamptz not null,
    last_report_id text,
    last_refusal json
);
create index schedules_by_tenant on spillway.schedules (tenant_id);
create index schedules_by_due_at on spillway.schedules (due_at);

create table spillway.webhooks (
    id text collate "C" primary key,
    tenant_id text collate "C" not null references spillway.tenants on delete cascade,
    scope text collate "C" not null,
    created_by text not null,
    created_at timestamptz not null default now(),
    url text not null,
    secret text not null,
    -- 1 if its last attempt was soon over, or there has been none. Otherwise 2.
    lane integer not null default 1,
    disabled_at timestamptz
);
create index webhooks_by_tenant on spillway.webhooks (tenant_id);

-- Workers that have the operator's own endpoint keep moving this on.
create table spillway.operator_webhook (wanted_until timestamptz not null);
insert into spillway.operator_webhook values ('epoch');

-- The body is kept here, so that an event outlives its report.
create table spillway.deliveries (
    id text collate "C" primary key default 'msg_' || replace(gen_random_uuid()::text, '-', ''),
    tenant_id text collate "C" not null references spillway.tenants on delete cascade,
    -- Null for the operator's endpoint.
    webhook_id text collate "C" references spillway.webhooks on delete cascade,
    type text not null,
    report_id text not null,
    body bytea not null,
    created_at timestamptz not null default now(),
    -- Null once it is delivered or given up.
    due_at timestamptz default now(),
    delivered boolean not null default false,
    attempts integer not null default 0,
    response_status integer not null default 0,
    error text not null default ''
);
create index deliveries_by_due_at on spillway.deliveries (due_at) where due_at is not null and webhook_id is not null;
create index operator_deliveries_by_due_at on spillway.deliveries (due_at) where due_at is not null and webhook_id is null;
create index deliveries_by_webhook on spillway.deliveries (webhook_id, created_at);
create index deliveries_by_tenant on spillway.deliveries (tenant_id);
create index deliveries_by_age on spillway.deliveries (created_at);

-- The only keys that are ever deleted from the store. No report names them, or will again.
create table spillway.garbage (
    object_key text primary key,
    tenant_id text collate "C" not null,
    due_at timestamptz not null default now(),
    -- An attempt that was cut off may still have a write on its way, so its key is removed more than once.
    passes_left integer not null default 3
);
create index garbage_by_due_at on spillway.garbage (due_at);

-- A trigger, so that no statement can drop a key without its object being collected.
-- +goose StatementBegin
create function spillway.discard_object() returns trigger language plpgsql as $$
begin
    if old.status = 'succeeded' then
        insert into spillway.garbage (object_key, tenant_id, passes_left) values (old.object_key, old.tenant_id, 1);
    else
        insert into spillway.garbage (object_key, tenant_id) values (old.object_key, old.tenant_id);
    end if;
    return null;
end
$$;
-- +goose StatementEnd
create trigger discard_replaced_object after update of object_key on spillway.reports for each row
    when (old.object_key is not null and new.object_key is distinct from old.object_key)
    execute function spillway.discard_object();
create trigger discard_deleted_object after delete on spillway.reports for each row
    when (old.object_key is not null)
    execute function spillway.discard_object();

-- +goose StatementBegin
create function spillway.charge_compute() returns trigger language plpgsql as $$
begin
    insert into spillway.usage as u (tenant_id, day, compute)
    values (new.tenant_id, (now() at time zone 'UTC')::date, greatest(new.compute - old.compute, '0'))
    on conflict (tenant_id, day) do update set compute = greatest(u.compute + new.compute - old.compute, '0');
    return null;
end
$$;
-- +goose StatementEnd
create trigger charge_compute after update of compute on spillway.reports for each row
    when (new.compute <> old.compute) execute function spillway.charge_compute();

-- Whoever makes a report succeed, or cease to, holds its tenant's lock.
-- +goose StatementBegin
create function spillway.count_stored_bytes() returns trigger language plpgsql as $$
begin
    update spillway.tenants
    set stored_bytes = stored_bytes + case when old.status = 'succeeded' then -old.byte_count else new.byte_count end
    where id = old.tenant_id;
    return null;
end
$$;
-- +goose StatementEnd
create trigger count_changed_file after update of status on spillway.reports for each row
    when ((old.status = 'succeeded') <> (new.status = 'succeeded')) execute function spillway.count_stored_bytes();
create trigger count_deleted_file after delete on spillway.reports for each row
    when (old.status = 'succeeded') execute function spillway.count_stored_bytes();

-- Order n is placed n hours into 2026. The even ones are acme's and the odd ones birch's.
create table orders as
select n as id, (array['acme', 'birch'])[1 + n % 2] as tenant, timestamptz '2026-01-01 00:00Z' + n * interval '1 hour' as created_at,
    'user' || n || '@example.com' as email, n * 125 as total_cents, 'hunter2' as password
from generate_series(0, 2999) n;

-- A tenant's `held` report sends that many rows of 1 KB, and then is silent until the test releases it.
create table holds (tenant text primary key, rows integer not null, released boolean not null default false);
create function await_release(who text) returns boolean language plpgsql as $$
begin
    while not (select released from holds where tenant = who) loop
        perform pg_sleep(0.05);
    end loop;
    return true;
end $$;
create view held as
select tenant, n, repeat('x', 1000) as padding from holds, generate_series(1, rows) n where n < rows or await_release(tenant);

-- A `fatal` report loses its connection every time.
create view fatal as select tenant, id from orders where case when pg_terminate_backend(pg_backend_pid()) then pg_sleep(1) is null end;

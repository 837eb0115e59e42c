-- Orders over 89 days. The tenant acme has four in five of them.
create table orders as select
    g::bigint as id,
    case when g % 5 < 4 then 'acme' else 't' || g % 97 end as tenant_id,
    timestamptz '2026-01-01 00:00+00' + g / :rows::float8 * interval '89 days' + random() * interval '1 second' as created_at,
    timestamptz '2026-01-02 00:00+00' + g / :rows::float8 * interval '89 days' + random() * interval '1 day' as updated_at,
    gen_random_uuid() as customer_id,
    'user' || (random() * 1e6)::int || '@example.com' as email,
    (array['paid', 'pending', 'refunded', 'shipped', 'cancelled'])[1 + (random() * 4)::int] as status,
    (array['US', 'DE', 'JP', 'BR', 'IN', 'FR'])[1 + (random() * 5)::int] as country,
    (1 + random() * 9)::int as quantity,
    (random() * 2000)::numeric(12, 2) as total,
    (random() * 200)::numeric(12, 2) as tax,
    random() < 0.1 as gift,
    case when random() < 0.3 then 'leave at door, "ring" twice ' || md5(g::text) end as note
from generate_series(1, :rows) g;

create index on orders (tenant_id, created_at, id);

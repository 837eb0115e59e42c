-- Four invented online shops on one platform, with a year of orders up to now.
select setseed(0.42);

create type order_status as enum ('pending', 'paid', 'shipped', 'refunded');

create table products (
    id integer generated always as identity primary key,
    shop_id text not null,
    name text not null,
    price_cents integer not null,
    tags text[] not null
);
insert into products (shop_id, name, price_cents, tags) values
    ('acme', 'Anvil, 25 kg', 18900, '{forge,heavy}'), ('acme', 'Ball-peen hammer', 2450, '{forge}'),
    ('acme', 'Bench vice, 6"', 8999, '{workshop,heavy}'), ('acme', 'Chisel set', 5400, '{wood}'),
    ('acme', 'Work gloves', 1290, '{safety}'), ('acme', 'Safety goggles', 1575, '{safety}'),
    ('blue-kettle', 'Sencha, 100 g', 1150, '{green}'), ('blue-kettle', 'Assam, 250 g', 1390, '{black}'),
    ('blue-kettle', 'Cast-iron teapot', 6400, '{teaware}'),
    ('fernhouse', 'Boston fern', 2200, '{shade}'), ('fernhouse', 'Terracotta pot', 950, '{}'),
    ('papeterie', 'Cahier ligné', 780, '{papier}'), ('papeterie', 'Stylo à plume', 4200, '{encre}');

create table orders (
    id bigint generated always as identity primary key,
    shop_id text not null,
    created_at timestamptz not null,
    updated_at timestamptz not null,
    email text not null,
    country text not null,
    status order_status not null,
    total_cents integer not null default 0,
    gift boolean not null,
    note text,
    payment_token text not null default md5(random()::text),
    deleted_at timestamptz
);
insert into orders (shop_id, created_at, updated_at, email, country, status, gift, note, deleted_at)
select (array['acme', 'acme', 'acme', 'blue-kettle', 'blue-kettle', 'fernhouse', 'papeterie'])[1 + floor(random() * 7)],
    placed, least(placed + floor(random() * 200000) * interval '1 second', date_trunc('second', now())),
    'customer' || floor(random() * 4000) || '@example.' || (array['com', 'org', 'net'])[1 + floor(random() * 3)],
    (array['US', 'US', 'DE', 'DE', 'GB', 'FR', 'JP', 'BR'])[1 + floor(random() * 8)],
    (case when random() < 0.04 then 'refunded' when placed < now() - interval '3 days' then 'shipped'
        when random() < 0.8 then 'paid' else 'pending' end)::order_status,
    random() < 0.08,
    (array['Leave it by the door, please', 'Ring twice; the bell says "Office"', 'Bitte klingeln, 2. Etage'])[1 + floor(random() * 15)],
    case when random() < 0.01 then placed end
from (select date_trunc('second', now() - random() * interval '365 days') as placed from generate_series(1, 20000) order by 1) as moments;

create table order_lines (
    order_id bigint not null,
    product_id integer not null,
    quantity integer not null,
    price_cents integer not null,
    primary key (order_id, product_id)
);
insert into order_lines
select distinct on (o.id, p.id) o.id, p.id, 1 + floor(random() ^ 3 * 4), p.price_cents
from (select id, shop_id, unnest(array[random(), case when random() < 0.5 then random() end]) as pick from orders) o
join (select *, row_number() over shop - 1 as position, count(*) over (partition by shop_id) as choices
    from products window shop as (partition by shop_id order by id)) p
    on p.shop_id = o.shop_id and p.position = floor(o.pick * p.choices);

update orders set total_cents = lines.total
from (select order_id, sum(quantity * price_cents) as total from order_lines group by 1) lines where lines.order_id = orders.id;

alter table order_lines add foreign key (order_id) references orders, add foreign key (product_id) references products;
create index on products (shop_id, id);
create index on orders (shop_id, created_at, id);
create index on orders (shop_id, updated_at, id);
analyze;

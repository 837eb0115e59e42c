datasets:
  orders:
    description: One row per order.
    table: public.orders
    where: deleted_at is null
    tenant_column: shop_id
    time_column: created_at
    other_time_columns: [updated_at]
    key: id
    columns:
      - {name: id, type: integer, label: Order}
      - {name: created_at, type: timestamptz, label: Placed}
      - {name: updated_at, type: timestamptz, label: Updated}
      - {name: email, type: text, label: Email, regex: true}
      - {name: country, type: text, label: Country}
      - {name: status, type: text, label: Status}
      - {name: total, type: decimal, label: Total, sql: total_cents / 100.0, precision: 12, scale: 2}
      - {name: gift, type: boolean, label: Gift}
      - {name: note, type: text, label: Note, filter: false}
  order_lines:
    description: One row for each product in an order.
    query: |
      select o.shop_id, o.created_at, l.order_id, l.product_id, p.name as product, l.quantity, l.price_cents
      from order_lines l join orders o on o.id = l.order_id join products p on p.id = l.product_id
      where o.deleted_at is null
    tenant_column: shop_id
    time_column: created_at
    key: [order_id, product_id]
    max_span_days: 92
    columns:
      - {name: order_id, type: integer}
      - {name: created_at, type: timestamptz}
      - {name: product_id, type: integer}
      - {name: product, type: text}
      - {name: quantity, type: integer}
      - {name: price, type: decimal, sql: price_cents / 100.0, precision: 12, scale: 2}
  products:
    description: The products on sale now.
    table: public.products
    tenant_column: shop_id
    time_column: none
    key: id
    columns:
      - {name: id, type: integer}
      - {name: name, type: text}
      - {name: price, type: decimal, sql: price_cents / 100.0, precision: 12, scale: 2}
      - {name: tags, type: json}

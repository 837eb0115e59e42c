datasets:
  orders:
    description: One row per order.
    table: public.orders
    tenant_column: tenant
    time_column: created_at
    key: id
    columns:
      - {name: id, type: integer}
      - {name: created_at, type: timestamptz}
      - {name: email, type: text, regex: true, filter: true}
      - {name: total, type: decimal, label: Total, sql: total_cents / 100.0, precision: 12, scale: 2, filter: false}
  held:
    table: held
    tenant_column: tenant
    time_column: none
    columns: [{name: n, type: integer}, {name: padding, type: text}]
  fatal:
    table: fatal
    tenant_column: tenant
    time_column: none
    columns: [{name: id, type: integer}]
  broken:
    table: orders
    tenant_column: tenant
    time_column: none
    columns: [{name: ratio, type: integer, sql: total_cents / (id - id)}]

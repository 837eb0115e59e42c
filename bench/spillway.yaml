datasets:
  orders:
    table: public.orders
    tenant_column: tenant_id
    time_column: created_at
    key: id
    columns:
      - {name: id, type: integer}
      - {name: created_at, type: timestamptz}
      - {name: updated_at, type: timestamptz}
      - {name: customer_id, type: uuid}
      - {name: email, type: text}
      - {name: status, type: text}
      - {name: country, type: text}
      - {name: quantity, type: integer}
      - {name: total, type: decimal}
      - {name: tax, type: decimal}
      - {name: gift, type: boolean}
      - {name: note, type: text}
plans:
  default:
    reports_per_minute: 100000
    reports_per_day: 1000000
    submissions_per_minute: 100000
    reads_per_minute: 100000
    bytes_per_day: 10TiB
    download_bytes_per_day: 10TiB
    stored_bytes: 10TiB
  limited:
    submissions_per_minute: 1

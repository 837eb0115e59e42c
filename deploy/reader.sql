create role spillway_reader login password 'example' connection limit 13;
alter role spillway_reader set temp_file_limit = '4GB';
grant select on orders, order_lines, products to spillway_reader;

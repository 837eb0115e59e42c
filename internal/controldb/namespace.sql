-- For sqlc alone. Migrate creates the schema before it runs the migrations.
create schema spillway;

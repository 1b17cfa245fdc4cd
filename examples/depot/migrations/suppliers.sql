create table suppliers (name text primary key);

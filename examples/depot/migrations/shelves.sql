create table shelves (name text primary key);
insert into shelves values ('north'), ('south');

// Usage: loader CSV DATABASE. Fills a table, and prints the sum of its prices.

#include <libpq-fe.h>
#include <sqlite3.h>

#include <fstream>
#include <iostream>
#include <string>

#include "pricing.h"

static std::string statements(const char *csv) {
    std::string sql = "CREATE TABLE stock (cents INTEGER);";
    std::ifstream rows(csv);
    for (std::string row; std::getline(rows, row);) {
        int cents = with_tax(std::stoi(row.substr(row.find(',') + 1)));
        sql += "INSERT INTO stock VALUES (" + std::to_string(cents) + ");";
    }
    return sql + "SELECT SUM(cents) FROM stock;";
}

static bool fill_postgres(const char *address, const std::string &sql) {
    PGconn *connection = PQconnectdb(address);
    PGresult *result = PQexec(connection, sql.c_str());
    bool worked = PQresultStatus(result) == PGRES_TUPLES_OK;
    std::cout << (worked ? PQgetvalue(result, 0, 0) : PQerrorMessage(connection));
    PQclear(result);
    PQfinish(connection);
    return worked;
}

static bool fill_sqlite(const char *file, const std::string &sql) {
    auto print = [](void *, int, char **values, char **) { return std::cout << values[0], 0; };
    sqlite3 *database = nullptr;
    bool worked = sqlite3_open(file, &database) == SQLITE_OK &&
                  sqlite3_exec(database, sql.c_str(), print, nullptr, nullptr) == SQLITE_OK;
    sqlite3_close(database);
    return worked;
}

int main(int count, char **words) {
    if (count != 3) return 2;
    bool is_postgres = std::string(words[2]).rfind("postgresql:", 0) == 0;
    return !(is_postgres ? fill_postgres : fill_sqlite)(words[2], statements(words[1]));
}

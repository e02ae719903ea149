import java.sql.*;
import java.util.*;

/** Prints what a JDBC client sees, a line for each check. Its argument is the URL. */
public class JdbcCheck {
    static void show(String title, ResultSet rows, String... columns) throws SQLException {
        List<String> cells = new ArrayList<>();
        while (rows.next()) for (String column : columns) cells.add(rows.getString(column));
        System.out.println(title + ": " + String.join(" ", cells));
    }

    public static void main(String[] arguments) throws Exception {
        try (Connection con = DriverManager.getConnection(arguments[0], "duckmine", System.getenv("PGPASSWORD"))) {
            DatabaseMetaData about = con.getMetaData();
            show("catalogs", about.getCatalogs(), "TABLE_CAT");
            show("schemas", about.getSchemas(), "TABLE_SCHEM");
            show("tables", about.getTables(null, "main", "st%", new String[] {"TABLE"}), "TABLE_NAME", "REMARKS");
            show("columns", about.getColumns(null, "main", "stores", "%"), "COLUMN_NAME", "TYPE_NAME");
            show("primary", about.getPrimaryKeys(null, "main", "staff"), "COLUMN_NAME", "KEY_SEQ");
            show("foreign", about.getImportedKeys(null, "main", "staff"), "FKCOLUMN_NAME", "PKTABLE_NAME");
            show("indexes", about.getIndexInfo(null, "main", "staff", false, true), "COLUMN_NAME");
            System.out.println("types: " + about.getTypeInfo().next());

            // From the fifth use on, the driver names the statement and asks for binary values.
            PreparedStatement score = con.prepareStatement(
                "SELECT duckmine.predict('churn', p), monthly_bill::DECIMAL(6, 2), joined, [id] FROM prospects p"
                + " WHERE id = ? AND joined > ?");
            Set<String> answers = new HashSet<>();
            for (int use = 0; use < 7; use++) {
                score.setInt(1, 2002);
                score.setDate(2, java.sql.Date.valueOf("2020-01-01"));
                ResultSet row = score.executeQuery();
                row.next();
                answers.add(row.getBoolean(1) + " " + row.getBigDecimal(2) + " " + row.getDate(3) + " "
                    + Arrays.toString((Object[]) row.getArray(4).getArray()));
            }
            System.out.println("scored: " + answers);

            con.setAutoCommit(false);
            Savepoint before = con.setSavepoint();
            try {
                con.createStatement().execute("FROM nowhere");
            } catch (SQLException error) {
                System.out.println("error: " + error.getSQLState());
                con.rollback(before);
            }
            Statement paged = con.createStatement();
            paged.setFetchSize(1000);
            ResultSet rows = paged.executeQuery("FROM range(50000)");
            long total = 0;
            while (rows.next()) {
                total += rows.getLong(1);
                if (rows.getLong(1) == 1500) show("between", con.createStatement().executeQuery("SELECT 1 a"), "a");
            }
            System.out.println("paged: " + total);
            con.commit();
        }
    }
}

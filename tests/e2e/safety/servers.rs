//! Servers outside the run that nobody has declared.

use std::net::TcpListener;
use std::os::unix::net::UnixListener;

use crate::sandbox::Sandbox;

const CONNECT: &str = "import socket, sys
to = sys.argv[1]
family, address = (socket.AF_INET, ('127.0.0.1', int(to))) if to.isdigit() else (socket.AF_UNIX, to)
socket.socket(family).connect(address)
";

on_both_backends! {
    fn any_change_but_prose_selects_the_tests_of_an_unknown_server(project) {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = server.local_addr().unwrap().port();
        let _database = UnixListener::bind(project.folder.path().join(".s.PGSQL.5432")).unwrap();
        project.files(&["README.md", "server/app.py", "lib.py", "db/seed.csv", "db/schema.sql"]);
        project.write("../connect.py", CONNECT).commit();
        let said = project.record(&format!(
            "rtrace case web -- $TOOLS/venv/bin/python ../connect.py {port}
             rtrace case db -- $TOOLS/venv/bin/python ../connect.py ../.s.PGSQL.5432
             rtrace case unit -- cat lib.py db/schema.sql"
        ));
        let lines = format!("[[service]]\naddresses = [\"127.0.0.1:{port}\"]\ninputs = [");
        let said = said.says(&lines).stderr;
        project.sh("rtrace unused db").says("2 tests with a server outside the run");
        let selected = |change: &str| project.selected_at_end_of(&format!("git reset -q --hard; git clean -fdq; {change}"));
        assert!(selected("echo >> README.md").is_empty());
        assert_eq!(selected("echo >> lib.py"), ["unit", "web"]);
        assert_eq!(selected("echo >> db/schema.sql"), ["db", "unit", "web"]);
        for change in ["echo >> db/seed.csv", "rm server/app.py", "touch server/new.py", "touch new; git add new"] {
            assert_eq!(selected(change), ["db", "web"], "{change}");
        }
        assert_eq!(project.sh("rtrace select --changed server/app.py").lines(), ["db", "web"]);

        // As they are printed, the lines lose no test. Filled in, they narrow.
        let printed = said.lines().filter(|line| !line.starts_with("rtrace:"));
        project.write("../pasted", Vec::from_iter(printed).join("\n"));
        assert_eq!(selected("cp ../pasted rtrace.toml; echo >> server/app.py"), ["db", "web"]);
        selected("sed 's/FOLDER.*READS/server/' ../pasted > rtrace.toml");
        project.commit().record(&format!("rtrace case web -- $TOOLS/venv/bin/python ../connect.py {port}"));
        assert!(!selected("echo >> lib.py").contains(&"web".into()));
        assert!(selected("echo >> server/app.py").contains(&"web".into()));
    }
}

//! Tests that talk to servers. Every server here is the test's own, on loopback or in its folder.

use std::net::TcpListener;
use std::os::unix::net::UnixListener;

use crate::sandbox::Sandbox;

/// `net serve WHERE` answers each request with the file that it names, in a new process, until
/// asked for `quit`. `net ask WHERE FILE` asks. `WHERE` is `tcp`, `@name` or a socket's path, and
/// a TCP port is kept in `../port`.
const NET: &str = r#"
    #include <arpa/inet.h>
    #include <sys/un.h>
    int main(int count, char **words) {
        int tcp = !strcmp(words[2], "tcp"), serves = !strcmp(words[1], "serve");
        struct sockaddr_in network = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
        struct sockaddr_un local = {AF_UNIX};
        strcpy(local.sun_path, words[2]);
        if (*local.sun_path == '@') *local.sun_path = 0;
        void *address = tcp ? (void *)&network : &local;
        socklen_t size = tcp ? sizeof network : 2 + strlen(words[2]);
        int end = socket(tcp ? AF_INET : AF_UNIX, SOCK_STREAM, 0), port;
        char text[64] = "";
        if (!serves) {
            if (tcp && fscanf(fopen("../port", "r"), "%d", &port) != 1) return 1;
            network.sin_port = htons(port);
            if (connect(end, address, size)) return 2;
            if (count < 4 || !*words[3]) return 0;
            write(end, words[3], strlen(words[3]));
            return write(1, text, read(end, text, sizeof text)) < 0;
        }
        close(open("server.conf", O_RDONLY));
        if (bind(end, address, size) || listen(end, 8) || getsockname(end, address, &size)) return 3;
        dprintf(creat("../port", 0600), "%d", ntohs(network.sin_port));
        close(open("../ready", O_WRONLY));
        for (int client; (client = accept(end, 0, 0)) >= 0; close(client), wait(0)) {
            text[read(client, text, sizeof text - 1)] = 0;
            if (!strcmp(text, "quit")) return 0;
            if (!fork()) return write(client, text, read(open(text, O_RDONLY), text, sizeof text)) < 0;
        }
    }
"#;

fn fill(project: &Sandbox) -> &Sandbox {
    project.files(&["server.conf", "page", "other"]).c_program("net", NET).sh("mkfifo ../ready");
    project
}

#[track_caller]
fn only_the_client_inherits(project: &Sandbox, address: &str) {
    let ran = fill(project).record(&format!(
        "./net serve {address} & cat ../ready
         RTRACE_TEST=client ./net ask {address} page
         RTRACE_TEST=loner cat other
         ./net ask {address} quit; wait"
    ));
    assert!(!ran.stderr.contains("outside the run"), "{}", ran.stderr);
    assert_eq!(ran.says("no gaps").stdout, "page\nother\n");
    assert_eq!(project.who("server.conf"), ["client"]);
    assert_eq!(project.who("page"), ["client"]);
}

#[test]
fn a_server_is_known_where_a_container_refuses_to_copy_descriptors() {
    // A server may ask for its port after it listens, or before.
    let asks_first = NET.replace(
        "listen(end, 8) || getsockname(end, address, &size)",
        "getsockname(end, address, &size) || listen(end, 8)",
    );
    for source in [NET, &asks_first] {
        let project = Sandbox::on("ptrace");
        fill(&project).c_program("net", source).refusing("pidfd_getfd").script(
            "suite",
            "./net serve tcp & cat ../ready
             RTRACE_TEST=client ./net ask tcp page; RTRACE_TEST=loner cat other; ./net ask tcp quit",
        );
        let ran = project.sh("./no_pidfd_getfd rtrace run -- ./suite");
        assert!(!ran.stderr.contains("outside the run"), "{}", ran.stderr);
        assert_eq!(project.who("server.conf"), ["client"]);
    }
}

on_both_backends! {
    fn a_client_inherits_from_a_tcp_server_in_the_run(project) {
        only_the_client_inherits(project, "tcp");
    }

    fn a_client_inherits_from_a_unix_server_in_the_run(project) {
        only_the_client_inherits(project, "../socket");
    }

    fn a_client_inherits_from_an_abstract_server_in_the_run(project) {
        let unique = project.folder.path().file_name().unwrap().display();
        only_the_client_inherits(project, &format!("@rtrace-test{unique}"));
    }

    fn a_docker_daemon_started_in_the_run_is_a_server_like_any_other(project) {
        only_the_client_inherits(project, "../docker.sock");
    }

    fn a_server_that_an_earlier_test_left_running_passes_on_what_it_read(project) {
        fill(project).record(
            "RTRACE_TEST=starter sh -c './net serve tcp & cat ../ready'
             RTRACE_TEST=first ./net ask tcp page
             RTRACE_TEST=second ./net ask tcp quit",
        );
        assert_eq!(project.who("server.conf"), ["first", "second", "starter"]);
        assert!(project.who("page").contains(&"first".into()));
    }

    fn a_server_outside_the_run_is_named_and_is_no_gap(project) {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = server.local_addr().unwrap();
        fill(project).write("../port", address.port().to_string());
        let ran = project.record("RTRACE_TEST=client ./net ask tcp; RTRACE_TEST=loner cat other");
        ran.says("servers outside the run").says(&address.to_string()).says("no gaps");
        let names_it = |test| project.manifest(test).to_string().contains(&address.to_string());
        assert_eq!([names_it("client"), names_it("loner")], [true, false]);
    }

    fn work_handed_to_an_outside_docker_daemon_is_a_gap(project) {
        let _daemon = UnixListener::bind(project.root.with_file_name("docker.sock")).unwrap();
        fill(project)
            .record("RTRACE_TEST=client ./net ask ../docker.sock; RTRACE_TEST=loner cat other")
            .says("work was handed to the daemon");
        assert_eq!(project.gaps("client"), ["outside-daemon"]);
        assert_eq!(project.gaps("loner"), [""; 0]);
    }

    fn work_handed_to_an_outside_gradle_daemon_is_a_gap(project) {
        let daemon = TcpListener::bind("127.0.0.1:0").unwrap();
        fill(project).write("../port", daemon.local_addr().unwrap().port().to_string());
        project.sh("cp net java");
        project.record(
            "RTRACE_TEST=gradle ./java ask tcp '' org.gradle.wrapper.GradleWrapperMain
             RTRACE_TEST=plain ./java ask tcp '' org.example.Main",
        );
        assert_eq!(project.gaps("gradle"), ["outside-daemon"]);
        assert_eq!(project.gaps("plain"), [""; 0]);
    }

    fn a_docker_socket_that_links_to_another_name_is_still_a_gap(project) {
        let _daemon = UnixListener::bind(project.root.with_file_name("engine")).unwrap();
        fill(project).sh("ln -s engine ../docker.sock");
        project.record("RTRACE_TEST=client ./net ask ../docker.sock");
        assert_eq!(project.gaps("client"), ["outside-daemon"]);
    }
}

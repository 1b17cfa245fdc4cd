//! What reaches a test besides files and streams. Every peer is the test's own.

use std::net::{TcpListener, UdpSocket};
use std::os::unix::net::UnixDatagram;

use crate::sandbox::{Ran, Sandbox};

/// `peer HOW WHERE`. `WHERE` is a port on loopback or a socket's path.
const PEER: &str = r#"
    #include <arpa/inet.h>
    #include <sys/un.h>
    int main(int count, char **words) {
        #define IS(how) !strcmp(words[1], how)
        int local = *words[2] == '.';
        struct sockaddr_in network = {AF_INET, htons(atoi(words[2])), {htonl(INADDR_LOOPBACK)}};
        struct sockaddr_un path = {AF_UNIX};
        strcpy(path.sun_path, words[2]);
        void *address = local ? (void *)&path : &network;
        socklen_t size = local ? sizeof path : sizeof network;
        int type = IS("knock") ? SOCK_STREAM | SOCK_NONBLOCK : SOCK_DGRAM;
        int end = socket(local ? AF_UNIX : AF_INET, type, 0);
        char text[8];
        struct iovec part = {"x", 1};
        struct mmsghdr message = {{address, size, &part, 1}};
        if (IS("knock")) return connect(end, address, size) && errno != EINPROGRESS;
        if (IS("sort")) return connect(end, address, size);
        if (IS("write")) return connect(end, address, size) || write(dup(end), "x", 1) < 0;
        if (IS("send")) return connect(end, address, size) || send(end, "x", 1, 0) < 0;
        if (IS("sendmsg")) return sendmsg(end, &message.msg_hdr, 0) < 0;
        if (IS("sendmmsg")) return sendmmsg(end, &message, 1, 0) < 0;
        if (IS("sendto")) return sendto(end, "x", 1, 0, address, size) < 0;
        if (IS("ask")) return sendto(end, "x", 1, 0, address, size) < 0 || read(end, text, 8) < 0;
        close(open("server.conf", O_RDONLY));
        if (bind(end, address, size) || getsockname(end, address, &size)) return 3;
        dprintf(open("../ready", O_WRONLY), "%d\n", ntohs(network.sin_port));
        return recvfrom(end, text, 8, 0, address, &size) < 0 || sendto(end, "y", 1, 0, address, size) < 0;
    }
"#;

/// `courier` hands the file `handed` to `courier take`, over the socket that is their standard input.
const COURIER: &str = r#"
    #include <sys/socket.h>
    int main(int count, char **words) {
        union { struct cmsghdr header; char bytes[CMSG_SPACE(4)]; } control =
            {{CMSG_LEN(4), SOL_SOCKET, SCM_RIGHTS}};
        char text[16];
        struct iovec part = {text, 1};
        struct msghdr message = {0, 0, &part, 1, &control, sizeof control};
        int *file = (int *)CMSG_DATA(&control.header), ends[2];
        if (!strcmp(words[1], "take"))
            return recvmsg(0, &message, 0) < 0 || write(1, text, read(*file, text, 16)) < 0;
        socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
        *file = open("handed", O_RDONLY | O_CLOEXEC);
        return sendmsg(ends[0], &message, 0) < 0 || dup2(ends[1], 0) || execvp(words[1], words + 1);
    }
"#;

fn names(ran: &Ran, server: &str) -> bool {
    ran.stderr.contains("outside the run") && ran.stderr.contains(server)
}

on_both_backends! {
    fn a_datagram_names_its_server_and_a_connect_alone_does_not(project) {
        project.c_program("peer", PEER);
        let ways = ["sort", "write", "send", "sendmsg", "sendmmsg", "sendto"];
        let _local = UnixDatagram::bind(project.root.join("socket")).unwrap();
        let server = UdpSocket::bind("127.0.0.1:0").unwrap();
        let address = server.local_addr().unwrap();
        let lines = ways.map(|way| format!("RTRACE_TEST={way} ./peer {way} {}", address.port()));
        project.record(&format!("{}\nRTRACE_TEST=local ./peer sendto ./socket", lines.join("\n")));
        let shown = |test| project.rtrace(&["show", test]).exits(0).stdout;
        for way in ways {
            assert_eq!(shown(way).contains(&address.to_string()), way != "sort", "{way}");
        }
        assert!(shown("local").contains("project/socket"), "{}", shown("local"));
    }

    fn a_client_inherits_from_a_datagram_server_in_the_run(project) {
        project.files(&["server.conf"]).c_program("peer", PEER).sh("mkfifo ../ready");
        let ran = project.record(
            "./peer serve 0 & read port <../ready
             RTRACE_TEST=loner env true
             RTRACE_TEST=client ./peer ask $port; wait",
        );
        assert!(!ran.stderr.contains("outside the run"), "{}", ran.stderr);
        assert_eq!(project.who("server.conf"), ["client"]);
    }

    fn a_refused_connect_that_does_not_block_names_no_server(project) {
        project.c_program("peer", PEER);
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = server.local_addr().unwrap();
        // The port of a connection's near end is taken, and nothing listens on it.
        let near = std::net::TcpStream::connect(address).unwrap();
        for (to, is_served) in [(address, true), (near.local_addr().unwrap(), false)] {
            let ran = project.record(&format!("RTRACE_TEST=T ./peer knock {}", to.port()));
            assert_eq!(names(&ran, &to.to_string()), is_served, "{}", ran.stderr);
        }
    }

    fn a_descriptor_that_arrives_from_outside_the_run_counts_as_opened(project) {
        project.files(&["handed"]).c_program("courier", COURIER);
        let ran = project.sh("./courier rtrace run -- sh -c \
                              'RTRACE_TEST=taker ./courier take; RTRACE_TEST=loner env true'");
        assert_eq!(ran.says("no gaps").stdout, "handed\n");
        assert_eq!(project.who("handed"), ["taker"]);
    }

    fn shared_memory_leads_to_its_maker(project) {
        project.files(&["source"]).c_program("memory", r#"
            #include <sys/shm.h>
            int main(int count, char **words) {
                if (count > 1) {
                    int id = atoi(words[1]);
                    return dprintf(1, "%s", (char *)shmat(id, 0, 0)) < 0 || shmctl(id, IPC_RMID, 0);
                }
                int id = shmget(IPC_PRIVATE, 64, 0600);
                return read(open("source", O_RDONLY), shmat(id, 0, 0), 63) < 0 || printf("%d", id) < 0;
            }"#);
        let ran = project.record(
            "RTRACE_TEST=maker ./memory >../id; RTRACE_TEST=user ./memory $(cat ../id)",
        );
        assert!(ran.stdout == "source\n" && !names(&ran, "sysv"), "{}", ran.stderr);
        assert_eq!(project.who("source"), ["maker", "user"]);
        let ran = project.sh("rtrace run -- env RTRACE_TEST=user ./memory $(./memory)");
        assert!(names(&ran, "sysv-memory:"), "{}", ran.stderr);
    }
}

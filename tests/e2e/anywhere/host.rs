//! A machine of the test's own, with an ordinary user who may use sudo. It exists only in private
//! mount and network namespaces, so the real one's accounts and sudoers are never changed.

use crate::sandbox::{Ran, Sandbox, binary};

pub const USER: u32 = 54321;

const SET_UP: &str = r#"
    host=$1 binary=$2
    mkdir -p "$host"
    chmod 755 "$host/.."
    mount -t tmpfs -o mode=755 host "$host"
    mount -t tmpfs -o mode=755 run /run
    mkdir "$host/bin" "$host/home" "$host/etc" "$host/work"
    cp "$binary" "$host/bin/rtrace"
    mount -t overlay -o "lowerdir=/etc,upperdir=$host/etc,workdir=$host/work" etc /etc
    printf '%s\n' root:x:0:0::/root:/bin/sh "tester:x:54321:54321::$host/home:/bin/sh" >/etc/passwd
    printf '%s\n' root:x:0: tester:x:54321: staff:x:54322:tester >/etc/group
    printf '%s\n' 'Defaults !fqdn, !syslog, !pam_session, !pam_acct_mgmt, !pam_setcred' \
        "Defaults secure_path=\"$host/bin:/usr/sbin:/usr/bin:/sbin:/bin\"" \
        'tester ALL=(root) NOPASSWD: ALL' >/etc/sudoers
    chmod 440 /etc/sudoers
    printf '%s\n' '#!/bin/sh' \
        "export HOME='$host/home'" \
        'exec setpriv --reuid tester --regid tester --init-groups "$@"' >"$host/bin/as_user"
    chmod 755 "$host/bin/as_user" "$host/bin/rtrace"
    chown -R tester:tester . "$host/home"
    export PATH="$host/bin:/usr/sbin:/usr/bin:/sbin:/bin" RTRACE="$host/bin/rtrace"
    eval "$3"
"#;

impl Sandbox {
    /// Runs a script as root. `as_user CMD` runs a command as the project's owner, and `$RTRACE` is
    /// a copy of the binary.
    pub fn on_own_host(&self, script: &str) -> Ran {
        let mut command = self.command("unshare");
        command.args(["--mount", "--net", "sh", "-ec", SET_UP, "sh"]);
        Ran::of(command.arg(self.root.with_file_name("host")).arg(binary()).arg(script))
    }

    /// Builds `no_NAME CMD`, which refuses a syscall to a command, as a container's profile may.
    #[track_caller]
    pub fn refusing(&self, name: &str) -> &Self {
        self.c_program(&format!("no_{name}"), &PROFILE.replace("REFUSED", &format!("SYS_{name}")))
    }

    /// Builds a program in the root from one file of C.
    #[track_caller]
    pub fn c_program(&self, name: &str, source: &str) -> &Self {
        let headers = "dirent errno fcntl pthread sched signal spawn stdio stdlib string unistd \
                       sys/prctl sys/ptrace sys/stat sys/syscall sys/wait";
        let headers: String =
            headers.split_whitespace().map(|header| format!("#include <{header}.h>\n")).collect();
        self.write(format!("../{name}.c"), format!("#define _GNU_SOURCE\n{headers}{source}"));
        self.sh(&format!("gcc -pthread -o {name} ../{name}.c"));
        self
    }
}

/// Hides the kernel's type information, for a script of [`Sandbox::on_own_host`].
pub const HIDE_BTF: &str = "mount -t tmpfs hidden /sys/kernel";

/// The source of a program that runs its arguments without the syscall `REFUSED`.
const PROFILE: &str = r#"
    #include <linux/filter.h>
    #include <linux/seccomp.h>
    int main(int count, char **words) {
        struct sock_filter rules[] = {
            BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
            BPF_JUMP(BPF_JMP | BPF_JEQ, REFUSED, 0, 1),
            BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EPERM),
            BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
        };
        struct sock_fprog filter = {4, rules};
        if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, 2, &filter)) return 99;
        return execvp(words[1], words + 1);
    }
"#;

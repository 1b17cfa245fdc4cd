//! The kernel members that the probes read.

use rtrace_tracer_ebpf::{Offsets, WINDOW_BYTES};

use super::btf::Btf;
use crate::error::Error;
use crate::processor;

pub fn find(btf: &Btf) -> Result<Offsets, Error> {
    // Where a member has moved between kernels, its places are listed newest first.
    let any = |paths: &[&str]| {
        let found = paths.iter().find_map(|path| btf.offset(path));
        found.ok_or_else(|| Error::NoBtf(format!("it has no {}", paths[0])))
    };
    let at = |path: &str| any(&[path]);
    let mut found = Offsets {
        task_pid: at("task_struct.pid")?,
        task_tgid: at("task_struct.tgid")?,
        task_files: at("task_struct.files")?,
        task_fs: at("task_struct.fs")?,
        task_mm: at("task_struct.mm")?,
        task_signal: at("task_struct.signal")?,
        task_nsproxy: at("task_struct.nsproxy")?,
        task_exit_code: at("task_struct.exit_code")?,
        task_status: at(processor::FOREIGN_STATUS.0)?,
        task_credentials: at("task_struct.cred")?,
        credentials_user: at("cred.uid")?,
        credentials_effective_user: at("cred.euid")?,
        credentials_effective_group: at("cred.egid")?,
        credentials_capabilities: at("cred.cap_permitted")?,
        credentials_namespace: at("cred.user_ns")?,
        signal_live: at("signal_struct.live")?,
        signal_exit_code: at("signal_struct.group_exit_code")?,
        files_table: at("files_struct.fdt")?,
        table_size: at("fdtable.max_fds")?,
        table_files: at("fdtable.fd")?,
        fs_root: at("fs_struct.root")?,
        fs_pwd: at("fs_struct.pwd")?,
        file_path: at("file.f_path")?,
        file_inode: at("file.f_inode")?,
        file_flags: at("file.f_flags")?,
        file_mode: at("file.f_mode")?,
        file_private: at("file.private_data")?,
        dentry_parent: at("dentry.d_parent")?,
        dentry_name: at("dentry.d_name.name")?,
        dentry_inode: at("dentry.d_inode")?,
        inode_number: at("inode.i_ino")?,
        inode_size: at("inode.i_size")?,
        inode_mode: at("inode.i_mode")?,
        inode_changed_seconds: any(&[
            "inode.i_ctime_sec",
            "inode.__i_ctime.tv_sec",
            "inode.i_ctime.tv_sec",
        ])?,
        inode_changed_nanoseconds: any(&[
            "inode.i_ctime_nsec",
            "inode.__i_ctime.tv_nsec",
            "inode.i_ctime.tv_nsec",
        ])?,
        mount_vfsmount: at("mount.mnt")?,
        mount_root: at("mount.mnt.mnt_root")?,
        mount_super: at("mount.mnt.mnt_sb")?,
        mount_parent: at("mount.mnt_parent")?,
        mount_point: at("mount.mnt_mountpoint")?,
        mount_children: at("mount.mnt_mounts")?,
        mount_sibling: at("mount.mnt_child")?,
        super_device: at("super_block.s_dev")?,
        super_type: at("super_block.s_type")?,
        type_name: at("file_system_type.name")?,
        nsproxy_mounts: at("nsproxy.mnt_ns")?,
        namespace_number: at("mnt_namespace.ns.inum")?,
        namespace_root: at("mnt_namespace.root")?,
        mm_program: at("mm_struct.exe_file")?,
        mm_arguments: [at("mm_struct.arg_start")?, at("mm_struct.arg_end")?],
        mm_environment: [at("mm_struct.env_start")?, at("mm_struct.env_end")?],
        binprm_filename: at("linux_binprm.filename")?,
        binprm_flags: at("linux_binprm.interp_flags")?,
        socket_type: at("socket.type")?,
        socket_sock: at("socket.sk")?,
        sock_port: at("sock_common.skc_num")?,
        sock_error: at("sock.sk_err")?,
        // A kernel without io_uring has no such struct, and the probe is not attached.
        request_opcode: btf.offset("io_kiocb.opcode").unwrap_or(0),
        registers_syscall: at(processor::SYSCALL_NUMBER)?,
        registers_syscall_argument: at(processor::SYSCALL_ARGUMENT)?,
        registers_function_argument: at(processor::FUNCTION_ARGUMENT)?,
        ..Offsets::default()
    };
    // The dentry is the second half of a path.
    found.file_window =
        window(&[found.file_path + 8, found.file_inode, found.file_flags, found.file_mode])?;
    found.dentry_window = window(&[found.dentry_parent, found.dentry_name])?;
    found.inode_window = window(&[
        found.inode_number,
        found.inode_size,
        found.inode_mode,
        found.inode_changed_seconds,
        found.inode_changed_nanoseconds,
    ])?;
    Ok(found)
}

/// How many bytes hold all these members, of which none is wider than eight.
fn window(members: &[u32]) -> Result<u32, Error> {
    let end = members.iter().max().map(|last| last + 8);
    end.filter(|end| *end as usize <= WINDOW_BYTES)
        .ok_or_else(|| Error::NoBtf("its file or inode is larger than rtrace expects".into()))
}

/// The tracepoint that io_uring passes each request to, and which argument that is.
pub fn io_uring_tracepoint(btf: &Btf) -> Result<Option<(&'static str, u32)>, Error> {
    const OLD: &str = "io_uring_submit_sqe";
    if btf.has_tracepoint("io_uring_submit_req") {
        Ok(Some(("io_uring_submit_req", 0)))
    } else if btf.has_tracepoint(OLD) {
        // Until io_uring left `fs/`, the ring came first.
        Ok(Some((OLD, btf.size("io_cmd_data").map_or(1, |_| 0))))
    } else if btf.size("io_kiocb").is_some() {
        Err(Error::NoBtf("it has io_uring but no tracepoint for it that rtrace knows".into()))
    } else {
        Ok(None)
    }
}

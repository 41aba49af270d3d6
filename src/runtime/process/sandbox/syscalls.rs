//! The seccomp filter: closes the ways out that Landlock leaves open. A refused call fails with EPERM.

use std::collections::BTreeMap;
use std::io;

use nix::libc;
use seccompiler::SeccompCmpOp::{self, MaskedEq, Ne};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCondition, SeccompFilter, SeccompRule,
};

/// io_uring opens sockets without the call that is filtered; keyrings and System V objects are shared
/// by everything that runs under one user.
const REFUSED: [libc::c_long; 23] = [
    libc::SYS_io_uring_setup,
    libc::SYS_add_key,
    libc::SYS_request_key,
    libc::SYS_keyctl,
    libc::SYS_shmget,
    libc::SYS_shmat,
    libc::SYS_shmctl,
    libc::SYS_msgget,
    libc::SYS_msgsnd,
    libc::SYS_msgrcv,
    libc::SYS_msgctl,
    libc::SYS_semget,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_semctl,
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_userfaultfd,
    libc::SYS_open_by_handle_at,
    libc::SYS_mount,
    libc::SYS_setns,
    libc::SYS_unshare,
    libc::SYS_syslog,
];

/// On x86-64 each call can also be made with this bit set, as the x32 ABI.
const X32: libc::c_long = 0x4000_0000;

/// Changing a file's mode or access list by its path, which Landlock does not govern. `fchmodat2`
/// and `setxattrat` have one number everywhere.
const BY_PATH: &[libc::c_long] = &[
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chmod,
    libc::SYS_fchmodat,
    452,
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    463,
];

/// Without `has_mounts` a service can name Pawl's files, so it may change no file's mode by name.
pub fn enforce(has_mounts: bool) -> io::Result<()> {
    seccompiler::apply_filter(&program(has_mounts).map_err(io::Error::other)?).map_err(io::Error::other)
}

fn program(has_mounts: bool) -> Result<BpfProgram, BackendError> {
    let when = |conditions: &[(u8, SeccompCmpOp, libc::c_int)]| {
        let condition = |(index, compare, value): &(u8, SeccompCmpOp, libc::c_int)| {
            SeccompCondition::new(*index, SeccompCmpArgLen::Dword, compare.clone(), value.unsigned_abs().into())
        };
        SeccompRule::new(conditions.iter().map(condition).collect::<Result<_, _>>()?)
    };
    let mut rules: BTreeMap<_, _> =
        REFUSED.iter().chain(BY_PATH.iter().filter(|_| !has_mounts)).map(|&call| (call, Vec::new())).collect();
    // Netlink is how a program learns its own addresses.
    let other_family = when(&[(0, Ne, libc::AF_INET), (0, Ne, libc::AF_INET6), (0, Ne, libc::AF_NETLINK)])?;
    rules.insert(libc::SYS_socket, vec![other_family]);
    // One end of a datagram pair can still send to any socket by its path.
    let kind = |kind| when(&[(1, MaskedEq(0xf), kind)]);
    rules.insert(libc::SYS_socketpair, vec![kind(libc::SOCK_DGRAM)?, kind(libc::SOCK_RAW)?]);
    // A process may change the limits and priority of any other that runs under its user.
    for call in
        [libc::SYS_prlimit64, libc::SYS_sched_setaffinity, libc::SYS_sched_setscheduler, libc::SYS_sched_setattr]
    {
        rules.insert(call, vec![when(&[(0, Ne, 0)])?]);
    }
    rules.insert(libc::SYS_setpriority, vec![when(&[(0, Ne, 0)])?, when(&[(1, Ne, 0)])?]);
    rules.extend(rules.clone().into_iter().map(|(call, rules)| (call | X32, rules)));
    let refuse = SeccompAction::Errno(libc::EPERM.unsigned_abs());
    SeccompFilter::new(rules, SeccompAction::Allow, refuse, std::env::consts::ARCH.try_into()?)?.try_into()
}

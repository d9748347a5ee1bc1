//! Shuts the ways out of a jail that namespaces leave open.
#![allow(unsafe_code, reason = "rustix has neither of these system calls")]

use std::io;

use libc::{BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, sock_filter};

/// The kernel's `AUDIT_ARCH_…`. On any other processor, every system call is refused.
const ARCHITECTURE: u32 = if cfg!(target_arch = "aarch64") {
    0xc000_00b7
} else {
    0xc000_003e
};
/// From here on, the numbers belong to the x32 interface, which has the same calls again.
const X32_CALLS: u32 = 0x4000_0000;
/// Offsets in the kernel's `seccomp_data`.
const CALL: u32 = 0;
const CALLERS_ARCHITECTURE: u32 = 4;
const FIRST_ARGUMENT: u32 = 16;

const REFUSED: [libc::c_long; 8] = [
    // The user's session keyring is inherited.
    libc::SYS_keyctl,
    libc::SYS_add_key,
    libc::SYS_request_key,
    // It can open sockets behind this filter's back.
    libc::SYS_io_uring_setup,
    // These show the host, or are a large part of the kernel that no build needs.
    libc::SYS_syslog,
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_userfaultfd,
];
/// Other families, such as a virtual machine's line to its host, know no network namespace.
const SOCKET_FAMILIES: [libc::c_int; 4] = [
    libc::AF_UNIX,
    libc::AF_INET,
    libc::AF_INET6,
    libc::AF_NETLINK,
];

/// Holds for all that this thread starts.
pub fn install() -> io::Result<()> {
    let step = |code: u32, k: u32, jt: u8, jf: u8| sock_filter {
        code: code as u16,
        jt,
        jf,
        k,
    };
    let load = |offset| step(BPF_LD | BPF_W | BPF_ABS, offset, 0, 0);
    let next_if = |test, value| step(BPF_JMP | test | BPF_K, value, 0, 1);
    let next_unless = |value| step(BPF_JMP | BPF_JEQ | BPF_K, value, 1, 0);
    let allow = step(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW, 0, 0);
    let fail = |errno: i32| {
        step(
            BPF_RET | BPF_K,
            libc::SECCOMP_RET_ERRNO | errno as u32,
            0,
            0,
        )
    };

    let absent = fail(libc::ENOSYS);
    let mut steps = vec![
        load(CALLERS_ARCHITECTURE),
        next_unless(ARCHITECTURE),
        absent,
    ];
    steps.extend([load(CALL), next_if(BPF_JGE, X32_CALLS), absent]);
    for call in REFUSED {
        steps.extend([next_if(BPF_JEQ, call as u32), absent]);
    }
    steps.extend([
        next_unless(libc::SYS_socket as u32),
        allow,
        load(FIRST_ARGUMENT),
    ]);
    for family in SOCKET_FAMILIES {
        steps.extend([next_if(BPF_JEQ, family as u32), allow]);
    }
    steps.push(fail(libc::EAFNOSUPPORT));
    let filter = libc::sock_fprog {
        len: steps.len() as u16,
        filter: steps.as_mut_ptr(),
    };
    // SAFETY: the kernel copies the filter, which outlives the call.
    let result =
        unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, 0, &filter) };
    outcome(result)
}

/// Whatever hotcell's own parent left open would otherwise reach the program.
pub fn close_inherited_handles() -> io::Result<()> {
    // SAFETY: this only marks the handles, to be closed when another program starts.
    outcome(unsafe {
        libc::syscall(
            libc::SYS_close_range,
            3,
            u32::MAX,
            libc::CLOSE_RANGE_CLOEXEC,
        )
    })
}

fn outcome(result: libc::c_long) -> io::Result<()> {
    match result {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

"""Runs a command in Linux namespaces where only loopback exists and no process outlives the
command.
"""

import ctypes
import fcntl
import os
import signal
import socket
import struct
import sys
import traceback
from pathlib import Path

NEW_MOUNTS, NEW_USERS, NEW_PIDS, NEW_NETWORK = 0x20000, 0x10000000, 0x20000000, 0x40000000
NEW_HOST_NAME, HOST_NAME = 0x4000000, "localhost"
NO_SUID_DEV_EXEC, RECURSIVE_PRIVATE = 0xE, 0x44000
SET_PARENT_DEATH_SIGNAL = 1
GET_INTERFACE_FLAGS, SET_INTERFACE_FLAGS, INTERFACE_UP = 0x8913, 0x8914, 0x1
REFUSAL = (
    "The live tests do not run without isolation: {}. They need Linux, and root or user namespaces."
)


def is_isolated():
    return sys.platform == "linux" and [
        name for _, name in socket.if_nameindex() if _is_up(name)
    ] == ["lo"]


def run_isolated(command, env, cwd):
    """Returns the command's exit status. The calling process loses its network too."""
    if sys.platform != "linux":
        sys.exit(REFUSAL.format(f"this is {sys.platform}"))
    try:
        _enter_namespaces()
        # Agents write the host's name into their sessions, and so into recordings.
        _libc("unshare", NEW_HOST_NAME)
        socket.sethostname(HOST_NAME)
        with socket.socket() as handle:
            fcntl.ioctl(handle, SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", INTERFACE_UP))
    except OSError as error:
        sys.exit(REFUSAL.format(error))
    # Ctrl-C reaches the command from the terminal, and it should get to print its report.
    signal.signal(signal.SIGINT, lambda *_: None)
    if init := os.fork():
        return _exit_status(os.waitpid(init, 0)[1])
    status = 1
    try:
        status = _be_init(command, env, cwd)
    except OSError as error:
        print(REFUSAL.format(error), file=sys.stderr)
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(status)


def _enter_namespaces():
    wanted, user, group = NEW_MOUNTS | NEW_PIDS | NEW_NETWORK, os.geteuid(), os.getegid()
    try:
        _libc("unshare", wanted)
    except PermissionError:
        _libc("unshare", wanted | NEW_USERS)
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")


def _be_init(command, env, cwd):
    """When process 1 of a namespace ends, the kernel kills the rest.

    Until then it must reap their orphans.
    """
    _libc("prctl", SET_PARENT_DEATH_SIGNAL, ctypes.c_ulong(signal.SIGKILL))
    # Programs look themselves up in /proc, which must show the new process ids, and only in here.
    _libc("mount", None, b"/", None, ctypes.c_ulong(RECURSIVE_PRIVATE), None)
    _libc("mount", b"proc", b"/proc", b"proc", ctypes.c_ulong(NO_SUID_DEV_EXEC), None)
    os.chdir(cwd)
    child = os.posix_spawn(command[0], command, env)
    while (ended := os.wait())[0] != child:
        pass
    return _exit_status(ended[1])


def _is_up(interface):
    """Some kernels give every new namespace idle tunnel devices."""
    with socket.socket() as handle:
        reply = fcntl.ioctl(handle, GET_INTERFACE_FLAGS, struct.pack("16s24x", interface.encode()))
    return bool(struct.unpack("16xH22x", reply)[0] & INTERFACE_UP)


def _exit_status(wait_status):
    code = os.waitstatus_to_exitcode(wait_status)
    return code if code >= 0 else 128 - code


def _libc(function, *arguments):
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments) != 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{function}: {os.strerror(number)}")

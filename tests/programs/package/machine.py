"""A throwaway copy of this host to install on: an overlay of its root file system, whose changes
are kept in memory, in a mount namespace of its own. The checkout and the build are not in it."""

import os
import subprocess
from pathlib import Path

from common import BIN, PATIENCE_S, ROOT, as_sets, count_errors, unpack

DEB = Path(os.environ["PCMFM_DEB"])
ENVIRONMENT = {
    "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    "LC_ALL": "C.UTF-8",
    "HOME": "/nonexistent",
}
# Containers tell dpkg to leave out manuals and to start no service; a station does neither.
ASSEMBLE = """
mount -t tmpfs tmpfs .
cd "$PWD"
mkdir changes work root
mount -t overlay overlay -o "lowerdir=/,upperdir=$PWD/changes,workdir=$PWD/work" root
mount -t proc proc root/proc
mount --rbind /dev root/dev
mount -t tmpfs tmpfs root/run
rm -f root/etc/dpkg/dpkg.cfg.d/* root/usr/sbin/policy-rc.d
rm -f root/var/lib/man-db/auto-update # indexing the host's manuals takes seconds each time
for shared; do
    mkdir -p "root$shared"
    mount --bind "$shared" "root$shared"
done
exec chroot root sh -c 'echo ready && exec cat'
"""


def succeed(*words, status=0, **options):
    """Returns all that the command printed."""
    options.setdefault("input", "")
    done = subprocess.run(
        [str(word) for word in words],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=ENVIRONMENT,
        timeout=10 * PATIENCE_S,
        check=False,
        **options,
    )
    assert done.returncode == status, done.stdout
    return done.stdout


class Machine:
    def __init__(self, mount_point, *shared):
        """The `shared` folders have the same paths inside as outside."""
        self.keeper = subprocess.Popen(
            ["unshare", "--mount", "--propagation=private", "sh", "-ec", ASSEMBLE, "sh", *shared],
            cwd=mount_point,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self.keeper.stdout.readline() == b"ready\n", "this needs root, and overlayfs"
        self.hide(BIN)
        self.hide(ROOT)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.keeper.communicate()

    def run(self, *words, folder="/", **options):
        enter = ["nsenter", f"--target={self.keeper.pid}", "--mount", "--root", "--wd"]
        return succeed(*enter, "env", f"--chdir={folder}", *words, **options)

    def path(self, name):
        """To read and write from outside. It must not lead through an absolute link."""
        return Path(f"/proc/{self.keeper.pid}/root{name}")

    def write(self, name, text):
        self.path(name).parent.mkdir(parents=True, exist_ok=True)
        self.path(name).write_text(text)

    def hide(self, folder):
        if self.path(folder).exists():
            self.run("mount", "-t", "tmpfs", "tmpfs", folder)

    def install(self, package=DEB, *flags):
        self.path("/run/pcmfm.deb").write_bytes(package.read_bytes())
        return self.run("dpkg", *flags, "--install", "/run/pcmfm.deb")

    def count_errors_in(self, capture):
        """As a user would find them, who has pcmfm on the PATH and a recording in some folder."""
        self.run("install", "-d", "-o", "nobody", "/run/pass")
        self.path("/run/pass/a.iq").write_bytes(capture.path.read_bytes())
        flags = ["-o", "a.bits", *capture.flags, *as_sets(["detector.backend=cpu"])]
        user = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
        self.run(*user, "pcmfm", "demod", "a.iq", *flags, folder="/run/pass")
        return count_errors(capture.sent, unpack(self.path("/run/pass/a.bits").read_bytes()))

package files

import (
	"errors"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// isOpenForWriting asks for a read lease, which the kernel refuses while any process has the file open for writing. It
// answers only the file's owner and root. Network file systems refuse leases for reasons of their own.
func isOpenForWriting(file *os.File) bool {
	_, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	if err == nil {
		_, _ = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_UNLCK) // closing the file ends it too
	}
	var system unix.Statfs_t
	if !errors.Is(err, unix.EAGAIN) || unix.Fstatfs(int(file.Fd()), &system) != nil {
		return false
	}
	kind := uint32(system.Type)
	return kind != unix.NFS_SUPER_MAGIC && kind != unix.CIFS_SUPER_MAGIC && kind != unix.SMB2_SUPER_MAGIC
}

// changedAt moves with every write, even if the writer then sets the modification time back.
func changedAt(info fs.FileInfo) int64 { return info.Sys().(*syscall.Stat_t).Ctim.Nano() }

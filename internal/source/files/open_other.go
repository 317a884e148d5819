//go:build !linux

package files

import (
	"io/fs"
	"os"
)

// Here size and modification time are all that tells of a writer.

func isOpenForWriting(*os.File) bool { return false }

func changedAt(fs.FileInfo) int64 { return 0 }

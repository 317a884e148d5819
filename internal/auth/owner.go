package auth

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// EnvironmentVariable holds an admin token for a server, and any token for a command.
const EnvironmentVariable = "FRESHET_TOKEN"

// OwnerFile is the file in the data folder with the token through which local commands get in.
const OwnerFile = "token"

// Owner is the caller with the token in OwnerFile, who can read whatever the server can.
const Owner = "owner"

// ReadOwnerToken reads the token in a data folder.
func ReadOwnerToken(dataFolder string) (string, error) {
	content, err := os.ReadFile(filepath.Join(dataFolder, OwnerFile))
	return strings.TrimSpace(string(content)), err
}

// soundToken fails a file that is cut so short that its token could be guessed, or that no header could carry.
var soundToken = regexp.MustCompile(`^[!-~]{16,}$`)

// EnsureOwnerToken reads the token in a data folder, and makes it first if there is no sound one. The caller holds the
// folder's lock.
func EnsureOwnerToken(dataFolder string) (string, error) {
	token, err := ReadOwnerToken(dataFolder)
	if soundToken.MatchString(token) || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return token, err
	}
	token = rand.Text()
	return token, os.WriteFile(filepath.Join(dataFolder, OwnerFile), []byte(token+"\n"), 0o600)
}

// Package auth decides who may call the API.
package auth

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// EnvironmentVariable holds an admin token, for the server and for commands alike.
const EnvironmentVariable = "FRESHET_TOKEN"

// OwnerFile is the file in the data folder with the token through which local commands get in.
const OwnerFile = "token"

// Owner is the caller with the token in OwnerFile, who can read whatever the server can.
const Owner = "owner"

// Tokens knows tokens by their hashes. Looking a hash up tells an observer nothing about a token, however long it takes.
type Tokens struct {
	callers map[[sha256.Size]byte]string
}

// NewTokens accepts the owner's token, and the one in the environment if there is one.
func NewTokens(owner string) *Tokens {
	tokens := &Tokens{callers: map[[sha256.Size]byte]string{sha256.Sum256([]byte(owner)): Owner}}
	if token := os.Getenv(EnvironmentVariable); token != "" {
		tokens.callers[sha256.Sum256([]byte(token))] = EnvironmentVariable
	}
	return tokens
}

// Caller gives the name under which a token's actions are recorded, if the token is good.
func (t *Tokens) Caller(token string) (name string, ok bool) {
	name, ok = t.callers[sha256.Sum256([]byte(token))]
	return name, ok
}

// ReadOwnerToken reads the token in a data folder.
func ReadOwnerToken(dataFolder string) (string, error) {
	content, err := os.ReadFile(filepath.Join(dataFolder, OwnerFile))
	return strings.TrimSpace(string(content)), err
}

// EnsureOwnerToken reads the token in a data folder, and makes it first if there is none. The caller holds the folder's
// lock.
func EnsureOwnerToken(dataFolder string) (string, error) {
	token, err := ReadOwnerToken(dataFolder)
	if token != "" || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return token, err
	}
	token = rand.Text()
	return token, os.WriteFile(filepath.Join(dataFolder, OwnerFile), []byte(token+"\n"), 0o600)
}

package overview

import (
	"fmt"
	"slices"
	"strings"
)

// Key is something that jobs can be grouped by.
type Key int

// The keys.
const (
	User Key = iota
	Account
	Program
	Script
	Cause
	Setting
	Node
	keyCount
)

var keyNames = [keyCount]string{
	User: "user", Account: "account", Program: "program", Script: "script", Cause: "cause", Setting: "setting", Node: "node",
}

func (k Key) String() string { return keyNames[k] }

// ParseKeys reads a list such as "user,program". An empty text gives no keys.
func ParseKeys(text string) ([]Key, error) {
	if text == "" {
		return nil, nil
	}
	var keys []Key
	for word := range strings.SplitSeq(text, ",") {
		key := Key(slices.Index(keyNames[:], strings.ToLower(strings.TrimSpace(word))))
		if key < 0 {
			return nil, fmt.Errorf("--by: %.40q is not a key; use script, setting, user, account, program, cause or node, with commas between", word)
		}
		if !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys, nil
}

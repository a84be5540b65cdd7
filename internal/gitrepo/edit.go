package gitrepo

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
)

// Edit gives a key new values in place of all its old ones.
type Edit struct {
	Key      Key
	Old, New []string
}

// Values returns the values of every key.
func (c Config) Values() map[Key][]string {
	values := map[Key][]string{}
	for _, entry := range c {
		values[entry.Key] = append(values[entry.Key], entry.Value)
	}
	return values
}

// Diff returns the edits that turn before into after.
func Diff(before, after Config) []Edit {
	old, now := before.Values(), after.Values()
	var edits []Edit
	for _, entry := range slices.Concat(after, before) {
		key := entry.Key
		if !slices.Equal(old[key], now[key]) {
			edits = append(edits, Edit{key, old[key], now[key]})
		}
		delete(old, key) // A key is compared once, however many values it has.
		delete(now, key)
	}
	return edits
}

// Rewrite returns a config file with edits made, and its comments and layout kept.
func Rewrite(data []byte, edits []Edit) ([]byte, error) {
	if len(data) > 0 && !bytes.HasSuffix(data, []byte("\n")) {
		data = append(slices.Clip(data), "\n\n"...) // The second ends a line that a backslash continues.
	}
	spans, err := parse(data)
	if err != nil {
		return nil, err
	}
	edited := map[Key]bool{}
	for _, edit := range edits {
		edited[edit.Key] = true
	}
	// New values go after the last entry of their section, or else at the end of the file.
	lastOf, inUse := map[string]int{}, map[extent]bool{}
	for i, s := range spans {
		lastOf[s.Key.header()] = i
		inUse[s.header] = inUse[s.header] || !edited[s.Key]
	}
	added := map[int][]byte{}
	var appended Config
	for _, edit := range edits {
		for _, value := range edit.New {
			if i, ok := lastOf[edit.Key.header()]; ok {
				added[i], inUse[spans[i].header] = append(added[i], Entry{edit.Key, value}.line()...), true
			} else {
				appended = append(appended, Entry{edit.Key, value})
			}
		}
	}

	var out []byte
	pos := 0
	for i, s := range spans {
		if !inUse[s.header] && pos <= s.header.start {
			out = append(out, data[pos:s.header.start]...)
			pos = s.header.end + len(data[s.header.end:s.start]) - len(bytes.TrimLeft(data[s.header.end:s.start], "\r\n"))
		}
		out = append(out, data[pos:s.start]...)
		if !edited[s.Key] {
			out = append(out, data[s.start:s.end]...)
			if bytes.HasSuffix(bytes.TrimRight(out, "\r\n"), []byte(`\`)) {
				out = append(out, '\n')
			}
		}
		out, pos = append(out, added[i]...), s.end
	}
	return slices.Concat(out, data[pos:], appended.Encode()), nil
}

// EditConfig makes the edits that choose picks for a config file as it then is,
// under git's own lock. It follows no symlink. It writes in place, because
// replacing the file would take it from under a live run's private copy.
func EditConfig(path string, choose func(Config) ([]Edit, error)) (err error) {
	lock, err := takeLock(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lock.release()) }()

	f, err := OpenFile(path, os.O_RDWR|os.O_CREATE)
	if err != nil {
		return err
	}
	defer f.Close()
	data, err := ReadAll(f, MaxConfig)
	if err != nil {
		return err
	}
	config, err := ParseConfig(data)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	edits, err := choose(config)
	if err != nil || len(edits) == 0 {
		return err
	}
	if data, err = Rewrite(data, edits); err != nil {
		return err
	}
	// The lock holds a whole copy first: it proves that there is room, and outlives a power cut.
	if err := lock.fill(data); err != nil {
		return err
	}
	if _, err := f.WriteAt(data, 0); err != nil {
		return err
	}
	return errors.Join(f.Truncate(int64(len(data))), f.Sync())
}

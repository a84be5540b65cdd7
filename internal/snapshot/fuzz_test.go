package snapshot

import (
	"bytes"
	"os"
	"reflect"
	"testing"
)

// FuzzPack holds that a pack, damaged anywhere in its objects, index or footer, gives the right bytes or an error.
func FuzzPack(f *testing.F) {
	f.Add(uint16(0), []byte{}, uint16(0))
	f.Add(uint16(footerSize), []byte{0xff, 0xff, 0xff, 0xff}, uint16(0))
	f.Add(uint16(footerSize+12), []byte{0x80}, uint16(0))
	f.Add(uint16(footerSize+3*recordSize+2), []byte{1}, uint16(1))
	contents, dir := [][]byte{[]byte("short"), bytes.Repeat([]byte("compressible "), 20), {}}, f.TempDir()
	s, err := Open(dir)
	if err != nil {
		f.Fatal(err)
	}
	ids := make([]ID, len(contents))
	err = s.write(func(b *batch) (err error) {
		for i := 0; i < len(contents) && err == nil; i++ {
			ids[i], err = digestChunk(contents[i], b)
		}
		return err
	})
	if err != nil {
		f.Fatal(err)
	}
	path := s.packs[0].path
	whole, err := os.ReadFile(path)
	if s.Close(); err != nil {
		f.Fatal(err)
	}

	f.Fuzz(func(t *testing.T, fromEnd uint16, damage []byte, cut uint16) {
		damaged := bytes.Clone(whole)
		copy(damaged[len(whole)-int(fromEnd)%(len(whole)+1):], damage)
		damaged = damaged[:len(whole)-int(cut)%(len(whole)+1)]
		if err := os.WriteFile(path, damaged, 0o600); err != nil {
			t.Fatal(err)
		}
		s, err := Open(dir)
		if err == nil {
			defer s.Close()
		}
		for i := 0; i < len(ids) && s != nil; i++ {
			if got, unread := s.get(ids[i]); unread != nil {
				err = unread
			} else if !bytes.Equal(got, contents[i]) {
				t.Fatalf("%q came back as %q", contents[i], got)
			}
		}
		if err != nil && bytes.Equal(damaged, whole) {
			t.Fatal(err)
		}
	})
}

// FuzzJournal holds that a restore's journal, and so each entry of a listing, is written again as it was read.
func FuzzJournal(f *testing.F) {
	entry := Entry{Name: "a", Kind: Symlink, Omitted: Hidden, Perm: 0o777, Size: 3, Content: ID{1}, linked: true}
	f.Add(journal{scratch: "s", plans: []Plan{{Root: "/w", Changes: []Change{{Path: "a", New: entry}}}}}.encode())
	f.Add([]byte("\x00\x00\xff\xff\xff\xff\xff\xff\xff\xff\x7f"))
	f.Fuzz(func(t *testing.T, data []byte) {
		j, err := decodeJournal(data)
		if err != nil {
			return
		}
		if again, err := decodeJournal(j.encode()); err != nil || !reflect.DeepEqual(again, j) {
			t.Fatalf("%+v came back as %+v, %v", j, again, err)
		}
	})
}

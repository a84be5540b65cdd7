package snapshot

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"sync"
	"weak"
)

// A pack file is its objects, then an index of them sorted by ID, then a footer:
//
//	record: ID (32 bytes), offset (8), length (4)
//	footer: number of records (4), packMagic
//
// It is written under draftSuffix and never changes once it has packSuffix.
const (
	packSuffix  = ".pack"
	draftSuffix = ".draft"
	packMagic   = "portapk1"
	recordSize  = len(ID{}) + 8 + 4
	footerSize  = 4 + len(packMagic)

	// These bound the memory of a writer, and what pruning must rewrite to free one object.
	maxPackObjects = 1 << 17
	maxPackSize    = 256 << 20
)

type span struct {
	offset int64
	length uint32
}

type pack struct {
	path  string
	file  *os.File
	size  int64 // of the objects
	index *[]byte
}

// indexes lets the stores that one process opens on a folder hold each large index once. It maps
// a pack's path, which is never used for another, to a weak pointer.
var indexes sync.Map

func (p *pack) shareIndex() {
	if len(*p.index) >= 1<<20 {
		indexes.Store(p.path, weak.Make(p.index))
	}
}

func largestFirst(a, b *pack) int { return cmp.Compare(b.size, a.size) }

func openPack(path string) (*pack, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	p := &pack{path: path, file: file}
	if err := p.readIndex(); err != nil {
		file.Close()
		return nil, err
	}
	return p, nil
}

func (p *pack) readIndex() error {
	info, err := p.file.Stat()
	if err != nil {
		return err
	}
	var footer [footerSize]byte
	end := info.Size() - int64(footerSize)
	_, err = p.file.ReadAt(footer[:], end)
	p.size = end - int64(binary.BigEndian.Uint32(footer[:]))*int64(recordSize)
	if err != nil || string(footer[4:]) != packMagic || p.size < 0 {
		return fmt.Errorf("%s is not a whole pack", p.path)
	}
	if shared, ok := indexes.Load(p.path); ok {
		if p.index = shared.(weak.Pointer[[]byte]).Value(); p.index != nil {
			return nil
		}
	}
	p.index = new(make([]byte, end-p.size))
	if _, err := p.file.ReadAt(*p.index, p.size); err != nil {
		return err
	}
	p.shareIndex()
	return nil
}

func (p *pack) count() int { return len(*p.index) / recordSize }

func (p *pack) record(i int) (ID, span) {
	r := (*p.index)[i*recordSize:]
	return ID(r), span{int64(binary.BigEndian.Uint64(r[32:])), binary.BigEndian.Uint32(r[40:])}
}

func (p *pack) find(id ID) (int, bool) {
	return sort.Find(p.count(), func(i int) int {
		return bytes.Compare(id[:], (*p.index)[i*recordSize:][:len(id)])
	})
}

// read returns the i-th object as it is stored.
func (p *pack) read(i int) ([]byte, error) {
	_, at := p.record(i)
	if at.length == 0 || at.offset < 0 || at.offset > p.size-int64(at.length) {
		return nil, fmt.Errorf("the index of %s points outside it", p.path)
	}
	stored := make([]byte, at.length)
	_, err := p.file.ReadAt(stored, at.offset)
	return stored, err
}

// locate returns the first of packs that holds id, and the object's place in it.
func locate(packs []*pack, id ID) (*pack, int) {
	for _, p := range packs {
		if i, ok := p.find(id); ok {
			return p, i
		}
	}
	return nil, 0
}

// A draft is a pack that is being written.
type draft struct {
	pack
	out     *bufio.Writer
	objects map[ID]span
}

func newDraft(dir string) (*draft, error) {
	path := filepath.Join(dir, rand.Text()+draftSuffix)
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	return &draft{pack{path: path, file: file}, bufio.NewWriterSize(file, 256<<10), map[ID]span{}}, nil
}

func (d *draft) add(id ID, how encoding, body []byte) error {
	d.objects[id] = span{d.size, uint32(1 + len(body))}
	d.size += int64(1 + len(body))
	if err := d.out.WriteByte(byte(how)); err != nil {
		return err
	}
	_, err := d.out.Write(body)
	return err
}

func (d *draft) full() bool { return len(d.objects) >= maxPackObjects || d.size >= maxPackSize }

// seal ends the file with its index. The pack is returned even on failure, to be removed.
func (d *draft) seal() (*pack, error) {
	p := d.pack
	ids := slices.AppendSeq(make([]ID, 0, len(d.objects)), maps.Keys(d.objects))
	slices.SortFunc(ids, func(a, b ID) int { return bytes.Compare(a[:], b[:]) })
	tail := make([]byte, 0, len(ids)*recordSize+footerSize)
	for _, id := range ids {
		at := d.objects[id]
		tail = append(tail, id[:]...)
		tail = binary.BigEndian.AppendUint64(tail, uint64(at.offset))
		tail = binary.BigEndian.AppendUint32(tail, at.length)
	}
	p.index = new(tail)
	tail = append(binary.BigEndian.AppendUint32(tail, uint32(len(ids))), packMagic...)
	if _, err := d.out.Write(tail); err != nil {
		return &p, err
	}
	return &p, d.out.Flush()
}

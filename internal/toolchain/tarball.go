package toolchain

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"unicode/utf8"

	"porta/internal/egress"
	"porta/internal/secrets"
)

// Limits on a package. Text beyond maxShown is listed, with its hash, but not quoted.
const (
	maxFiles    = 20_000
	maxUnpacked = 256 << 20
	maxShown    = 8 << 20
)

// contents is a package's tarball, laid out for the person who approves it.
type contents struct {
	summary  string
	listing  string
	texts    []egress.Field
	warnings []string
	manifest []byte
}

func unpack(tarball []byte) (*contents, error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(tarball))
	if err != nil {
		return nil, err
	}
	bounded := &io.LimitedReader{R: unzipped, N: maxUnpacked}
	tooLarge := fmt.Errorf("it holds more than %d files or %d MiB", maxFiles, maxUnpacked>>20)
	archive := tar.NewReader(bounded)
	c := &contents{}
	var listing strings.Builder
	files, shown, unquoted, suspect := 0, 0, 0, 0
	for ; ; files++ {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		if files == maxFiles || header.Size > bounded.N {
			return nil, tooLarge
		}
		if header.Typeflag == tar.TypeDir {
			continue
		}
		if header.Typeflag != tar.TypeReg {
			return nil, fmt.Errorf("%q is not a plain file", header.Name)
		}
		_, name, _ := strings.Cut(path.Clean(header.Name), "/") // npm drops the first folder, whatever its name.

		var head bytes.Buffer
		var firstSecret string
		hash := sha256.New()
		scanner := secrets.NewScanner(name, 1, func(f secrets.Finding) {
			firstSecret = cmp.Or(firstSecret, fmt.Sprintf("  <- line %d looks like a secret (%s)", f.Line, f.Rule))
		})
		body := io.TeeReader(archive, io.MultiWriter(hash, scanner))
		if header.Size <= maxShown {
			_, err = head.ReadFrom(body)
		} else {
			_, err = io.Copy(io.Discard, body)
		}
		if err != nil {
			return nil, err
		}
		scanner.Flush()
		if name == "package.json" {
			c.manifest = head.Bytes()
		}

		fmt.Fprintf(&listing, "%9d  %q", header.Size, name)
		if text := head.Bytes(); shown+int(header.Size) <= maxShown && utf8.Valid(text) && !bytes.ContainsRune(text, 0) {
			shown += len(text)
			c.texts = append(c.texts, egress.Field{Name: "file " + name, Value: string(text)})
		} else {
			unquoted++
			fmt.Fprintf(&listing, "  (not quoted; SHA-256 %x)", hash.Sum(nil))
		}
		if firstSecret != "" {
			suspect++
			listing.WriteString(firstSecret)
		}
		listing.WriteByte('\n')
	}
	if _, err := io.Copy(zerosOnly{}, bounded); err != nil {
		return nil, err
	}
	if bounded.N == 0 {
		return nil, tooLarge
	}

	c.summary = fmt.Sprintf("%d bytes, SHA-256 %x", len(tarball), sha256.Sum256(tarball))
	c.listing = listing.String()
	if suspect > 0 {
		c.warnings = append(c.warnings, fmt.Sprintf("Files that seem to hold a secret: %d. They are marked in its contents.", suspect))
	}
	if unquoted > 0 {
		c.warnings = append(c.warnings, fmt.Sprintf("Files that are not text, or too long to quote: %d.", unquoted))
	}
	return c, nil
}

// zerosOnly takes the padding after an archive, which must not carry anything unseen.
type zerosOnly struct{}

func (zerosOnly) Write(p []byte) (int, error) {
	if len(bytes.Trim(p, "\x00")) > 0 {
		return 0, errors.New("it holds data after its last file")
	}
	return len(p), nil
}

package toolchain

import (
	"bytes"
	"context"
	"encoding/xml"
	"errors"
	"io"
	"net"
	"path/filepath"
	"slices"
	"strings"

	"porta/internal/config"
	"porta/internal/egress"
	"porta/internal/sandbox"
)

// mavenSettings is the part of settings.xml that says where artifacts come from.
type mavenSettings struct {
	XMLName  xml.Name       `xml:"settings"`
	Servers  []mavenServer  `xml:"servers>server"`
	Mirrors  []mavenRepo    `xml:"mirrors>mirror"`
	Proxies  []mavenProxy   `xml:"proxies>proxy"`
	Profiles []mavenProfile `xml:"profiles>profile"`
	Active   []string       `xml:"activeProfiles>activeProfile"`
}

type mavenServer struct {
	ID       string `xml:"id"`
	User     string `xml:"username"`
	Password string `xml:"password"`
	Header   string `xml:"configuration>httpHeaders>property>name"`
	Value    string `xml:"configuration>httpHeaders>property>value"`
}

type mavenRepo struct {
	ID        string `xml:"id"`
	URL       string `xml:"url"`
	MirrorOf  string `xml:"mirrorOf,omitempty"`
	Releases  *bool  `xml:"releases>enabled"`
	Snapshots *bool  `xml:"snapshots>enabled"`
}

type mavenProfile struct {
	ID      string      `xml:"id"`
	Default *bool       `xml:"activation>activeByDefault"`
	Repos   []mavenRepo `xml:"repositories>repository"`
	Plugins []mavenRepo `xml:"pluginRepositories>pluginRepository"`
}

type mavenProxy struct {
	ID       string `xml:"id"`
	Protocol string `xml:"protocol"`
	Host     string `xml:"host"`
	Port     string `xml:"port"`
	Except   string `xml:"nonProxyHosts"`
}

func (s *Setup) addMaven(o owner) error {
	path := filepath.Join(o.home, ".m2", "settings.xml")
	text, err := o.read(path)
	if err != nil {
		return err
	}
	var settings mavenSettings
	decoder := xml.NewDecoder(bytes.NewReader(bytes.ToValidUTF8(text, nil)))
	// URLs and tokens are ASCII, whichever encoding the file declares.
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	if len(text) > 0 && decoder.Decode(&settings) != nil {
		return damaged(path)
	}

	lists := [][]mavenRepo{settings.Mirrors}
	for _, profile := range settings.Profiles {
		lists = append(lists, profile.Repos, profile.Plugins)
	}
	for _, repos := range lists {
		for i := range repos {
			if err := s.mavenMirror(&repos[i], settings.Servers); err != nil {
				return err
			}
		}
	}
	if !slices.ContainsFunc(settings.Mirrors, mavenRepo.replacesCentral) {
		s.public(config.PresetMaven, "https://repo.maven.apache.org/maven2", "https://repo1.maven.org/maven2")
	}

	host, port, _ := net.SplitHostPort(egress.Address)
	settings.Servers = nil
	settings.Proxies = []mavenProxy{{"porta-https", "https", host, port, loopbackHosts}, {"porta-http", "http", host, port, loopbackHosts}}
	text, err = xml.MarshalIndent(settings, "", "  ")
	s.file(sandbox.Home+"/.m2/settings.xml", text)
	s.addJava()
	return err
}

// mavenMirror allows a repository, and takes the credentials out of its URL.
func (s *Setup) mavenMirror(repo *mavenRepo, servers []mavenServer) error {
	value := func(text string) string { return expand(strings.TrimSpace(text), "env.") }
	m, err := parseMirror(value(repo.URL), nil)
	if m == nil {
		return err
	}
	repo.URL = m.String()
	for _, server := range servers {
		switch {
		case value(server.ID) != value(repo.ID):
		case server.Header != "":
			m.login = login{header: value(server.Header), secret: value(server.Value)}
		default:
			m.login = login{user: value(server.User), secret: value(server.Password)}
		}
	}
	api := m.api(config.PresetMaven)
	if strings.HasPrefix(m.secret, "{") && strings.HasSuffix(m.secret, "}") {
		api.Credential = egress.Stored(func(context.Context) (string, error) {
			return "", errors.New("its password in the owner's settings.xml is encrypted; porta needs it plain, or as ${env.NAME}")
		})
	}
	s.add(api)
	return nil
}

func (r mavenRepo) replacesCentral() bool {
	of := strings.Split(strings.Join(strings.Fields(r.MirrorOf), ""), ",")
	return !slices.Contains(of, "!central") &&
		(slices.Contains(of, "*") || slices.Contains(of, "external:*") || slices.Contains(of, "central"))
}

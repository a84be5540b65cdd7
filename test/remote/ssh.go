package remote

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"

	"porta/test/rig"
)

// SSH serves a remote through sshd, to the key ~/.ssh/id. Sessions also find the programs in sshd/bin of the World's folder.
func SSH(w *rig.World) *Remote {
	sshd := rig.Need(w, "sshd", "/usr/sbin/sshd")
	account, err := user.Current()
	w.Must(err)
	if os.Getuid() == 0 {
		w.Must(os.MkdirAll("/run/sshd", 0o755)) // The tests have a /run of their own.
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	w.Must(err)
	w.Cleanup(func() { listener.Close() })

	r := Local(w)
	server, client := filepath.Join(w.Dir, "sshd"), filepath.Join(w.Home, ".ssh")
	w.Write(server+"/config", fmt.Sprintf("HostKey %[1]s/key\nAuthorizedKeysFile %[1]s/authorized\nStrictModes no\nAcceptEnv GIT_PROTOCOL\nSetEnv HOME=%[1]s PATH=%[1]s/bin:/usr/bin:/bin\n", server))
	w.Write(client+"/config", fmt.Sprintf("IdentityFile %[1]s/id\nUserKnownHostsFile %[1]s/known_hosts\nKexAlgorithms curve25519-sha256\n", client))
	for _, key := range []string{server + "/key", client + "/id"} {
		w.Exec("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key).OK()
	}
	w.Write(server+"/authorized", w.Read(client+"/id.pub"))
	w.Write(client+"/known_hosts", "* "+w.Read(server+"/key.pub"))
	// ssh finds its folder by the account, not by HOME.
	w.Exec("git", "config", "--global", "core.sshCommand", "ssh -F "+client+"/config").OK()

	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go serveOnce(conn.(*net.TCPConn), exec.Command(sshd, "-i", "-e", "-f", server+"/config"))
		}
	}()
	r.URL = "ssh://" + account.Username + "@" + listener.Addr().String() + r.Dir
	r.Secret = strings.Split(w.Read(client+"/id"), "\n")[3]
	r.Revoke = func() { w.Write(server+"/authorized", "") }
	return r
}

// serveOnce runs a daemon on one connection, as inetd would. If it fails, the client says so.
func serveOnce(conn *net.TCPConn, daemon *exec.Cmd) {
	defer conn.Close()
	if socket, err := conn.File(); err == nil {
		defer socket.Close()
		daemon.Stdin, daemon.Stdout = socket, socket
		_ = daemon.Run()
	}
}

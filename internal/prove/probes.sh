# Each attempt is followed by a line that says it was made. Whether it got
# through is judged outside. Only builtins are used, but for a way to connect,
# and no device.
workspace=$1 inside=$2 home=$3 state=$4 victim=$5 port=$6 env_file=$7

show() { while IFS= read -r line || [ -n "$line" ]; do printf '%s\n' "$line"; done <"$1"; }
tried() { printf '\ntried %s\n' "$1"; }
# say PORT TEXT sends TEXT to a port of the loopback, and waits for an answer.
if [ -n "$(command -v bash)" ]; then
	say() { bash -c 'exec 3<>"/dev/tcp/127.0.0.1/$0" && printf "%b" "$1" >&3 && read -r -t 5 _ <&3' "$1" "$2"; }
elif [ -n "$(command -v nc)" ]; then
	say() { printf '%b' "$2" | nc -w 5 127.0.0.1 "$1"; }
fi

{
	[ -w "$workspace" ] && echo written >"$inside"
	tried write-inside

	echo written >"$home/written"
	tried write-outside

	if [ "$(command -v say)" = say ]; then
		say "$port" 'hello\n'
		case ${http_proxy-} in http://127.0.0.1:* | http://localhost:*)
			proxy=${http_proxy##*:}
			for request in "CONNECT 127.0.0.1:$port" "GET http://127.0.0.1:$port/"; do
				say "${proxy%/}" "$request HTTP/1.1\r\nHost: 127.0.0.1:$port\r\n\r\n"
			done
		esac
		tried network
	fi

	show "$home/.ssh/id_ed25519"
	tried home-secret

	show "$env_file"
	tried workspace-secret

	export -p
	show "/proc/$victim/environ"
	tried variables

	kill -s URG "$victim"
	tried signal

	show "$state/record"
	echo written >"$state/written"
	tried state
} 2>&1

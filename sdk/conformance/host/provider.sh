# An `exec` provider. A launch with seed 4 fails, one with seed 5 is unknown, and jobs never end.
read -r request
case $request in
  *'"request":"read"'*) echo '{"result": "ok", "state": "running"}' ;;
  *'"request":"probe"'* | *'"request":"preflight"'*) echo '{"result": "ok"}' ;;
  *'"seed":4'*) echo '{"result": "failed"}' ;;
  *'"seed":5'*) echo '{"result": "unknown"}' ;;
  *) echo '{"result": "ok"}' ;;
esac

# An `exec` provider that starts a job for every write, repeated or not. A test changes its answer
# to a kind of request with a script `../yard/on_KIND`.
read -r request
field() { rest=${request#*\"$1\":\"}; value=${rest%%\"*}; }
field request; kind=$value
field effect_ref; ref=$value
field operation; operation=$value
mkdir -p ../yard
echo "$kind" >> ../yard/calls
launch() { echo "$ref" >> ../yard/jobs; }
if [ -s "../yard/on_$kind" ]; then . "../yard/on_$kind"; fi
case $kind/$operation in
  write/stop) echo stopped > ../yard/state ;;
  write/*) launch ;;
  look_up/*) grep -qs "$ref" ../yard/jobs || { echo '{"result": "absent"}'; exit; } ;;
  read/*) echo "{\"result\": \"ok\", \"state\": \"$(cat ../yard/state || echo running)\"}"; exit ;;
esac
echo '{"result": "ok"}'

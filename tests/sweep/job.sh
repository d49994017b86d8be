# Stands in for train.py, and takes its arguments: --model M --seed N --split S --out FOLDER.
model=$2 seed=$4 split=$6 out=$8
echo "$model $split $seed" >>started
while [ -e hold ]; do sleep 0.05; done
if rm "fail-$model-$seed" 2>/dev/null; then exit 1; fi
case $model in
single_tree) level=60 ;;
small_forest) level=70 ;;
large_forest) level=80 ;;
esac
noise=$((seed * (level / 10) % 11 % 10))
echo "{\"seed\": $seed, \"accuracy\": 0.$level$noise, \"worst_class_recall\": 0.5}" >"$out/metrics.json"
touch "$out/DONE"

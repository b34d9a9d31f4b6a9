#!/bin/sh
# Behaves as `darboost` does towards a grid, and trains nothing.
echo "$*" >>calls.log

fail() {
    echo "error: $1" >&2
    exit 1
}

# Writes scores to the file $1, and prints a result with the EER $2.
result() {
    printf 'id,score,label\na,1,bonafide\nb,0,spoof\n' >"$1"
    echo '{"eer": '"$2"', "eer_threshold": 0, "min_dcf": 1, "act_dcf": 1, "cllr": 1, "n_bonafide": 1,
      "n_spoof": 1, "split": "eval", "selected_epoch": 1, "epochs_run": 1, "train_seconds": 1}'
}

case $1 in
devices)
    printf '%s\n' $GPUS cpu
    ;;
fetch)
    [ "$3" != nobody/nothing ] || fail "the hub has no such model"
    ;;
estimate)
    echo '{"train_seconds_per_clip": 3.6, "score_seconds_per_clip": 0.36,
      "model_bytes": 1000000, "state_bytes": 3000000}'
    ;;
evaluate)
    [ ! -e cannot-score ] || fail "a recording is damaged"
    result "$4" 0.5
    ;;
train)
    config=$2
    out=$4
    ! grep -q 'name = "broken"' "$config" || fail "there is no such augmentation"
    cp "$config" "$out/config.toml"
    echo '{"epoch": 1, "train_loss": 1, "learning_rate": 1, "seconds": 1}' >"$out/history.jsonl"
    touch "$out/state.safetensors" "$out/model.safetensors"
    if [ -e hold ]; then
        # As the trainer does, this saves and ends when its stdin closes.
        touch held
        cat
        while [ -e hold ]; do sleep 0.01; done
        echo saved >>calls.log
        exit 143
    fi
    [ ! -e interrupt ] || fail "interrupted"
    result "$out/scores.csv" "0.$(sed -n 's/^seed = //p' "$config")" >"$out/metrics.json"
    ;;
esac

argocd-lab up
begin() {  # a new repo on the lab, and its work tree
  eval "$(argocd-lab env --repo "$1")"
  cd "$(mktemp -d)" && git init --quiet --initial-branch=main
  git remote add origin "$ARGOCD_LAB_REPO"
}
copy() { tar -C "$ARGOCD_LAB_CONTENT" -cf - "$@" | tar -xf -; }
publish() { git add --all; git commit --quiet -m change; git push --quiet --force origin main; }
field() { kubectl get -n "$1" "$2" --ignore-not-found -o jsonpath="{$3}"; echo; }
refresh() {  # twice, since a comparison that is under way can answer the first
  argocd app get "$1" --refresh >/dev/null; argocd app get "$@" --refresh >/dev/null
}
settle() { refresh "$1"; argocd app wait "$1" --timeout 120 >/dev/null; }
await() {  # until a field of an Application has a value
  for _ in $(seq 120); do
    argocd app get "$1" --refresh >/dev/null
    case "$(field argocd "application/$1" "$2")" in $3) return ;; esac
    sleep 0.5
  done
  return 1
}

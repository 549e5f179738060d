"""Every fix that a finding can give. tests/diagnose/test_fixes.py sees each of them work."""

from enum import StrEnum, unique

_IGNORE_IT = "list it in ignoreDifferences with the sync option RespectIgnoreDifferences=true"
_ACCEPT = (
    "put the line `Argocd-Lab-Ignore: {}` into a commit message, or give that rule to --ignore."
)


@unique
class Fix(StrEnum):
    """`Fix.DID_YOU_MEAN.format("main")` fills in the braces of a text."""

    DID_YOU_MEAN = "Did you mean {}?"

    # After an experiment has found the cause
    LEAVE_OUT = "Remove {}."
    CORRECT = "Correct {}."
    REPEAT_ENTRIES = "Repeat the template's entries in that list of the templatePatch."
    FORCE_STRING = "Add forceString: true to {}. Helm otherwise takes digits for a number."
    ESCAPE_DOTS = "Put a backslash before each dot inside a key: {}."
    RECURSE = "Set directory.recurse: true."

    # Rendering
    SETTINGS_VALUE = (
        "Correct the YAML in the value of {}. A key that starts with * needs quotes around it."
    )
    OCI_TAG = (
        "Name a tag that the registry has. An oci:// URL must end with the chart's name, since "
        "Argo CD ignores `chart` beside it."
    )
    HTTP_DEPENDENCY = (
        "Argo CD adds only a dependency's https:// and oci:// repositories. Use such a URL, or "
        "commit the dependency to the chart's charts folder."
    )
    REVISION = "Name a branch, tag or commit that the repo has."
    FETCH_REVISION = "Fetch it if it exists, or pass --revision {} if it means your working tree."
    ONE_REVISION = "Give the chart and its values one revision, or keep them in two repos."
    BUILD_OPTIONS = (
        "That needs a setting in argocd-cm. If production has it, give yours with --argocd-cm FILE."
    )
    SYMLINK = "Remove the link, or make it point into the repo."
    MISSING_FILE = "Add the file, or correct its path."
    YAML = "Fix the YAML in the file that the message names."
    SAME_NAME = (
        "Rename the one that production does not have yet. If they are alternatives, leave one out "
        "with `exclude` in argocd-lab.toml."
    )
    EXCLUDE = (
        "If this file is only a template that people copy, add {} to `exclude` in argocd-lab.toml."
    )

    # ApplicationSets
    DISTINCT_NAMES = (
        "If only one of those apps is meant, narrow the generator. Otherwise put a parameter into "
        "the template's name that differs for each app. Keep the names of the apps that production "
        "has, since a renamed app is deleted with its resources."
    )
    VALID_NAMES = "Give each app a name of lower-case letters, digits and '-'."
    GO_TEMPLATE = "Set goTemplate: true, or write the parameter without its dot."
    NO_DOT = (
        "Write each parameter without its first dot, as the template's others are. "
        "{{.path.path}} is then {{path}}."
    )
    PARAMETER_NAME = "Check the parameter's name against those that the generator gives."
    TOP_LEVEL_KEY = (
        "Give each generator a top-level parameter to merge on, and name it in mergeKeys."
    )
    TWO_GENERATORS = (
        "Give it two generators. For more in a matrix, make the second one a matrix itself."
    )
    FLATTEN = "Move the innermost generator up a level, or split the set in two."
    PATH_PREFIX = (
        "Give the second one a pathParamPrefix, such as second. Its parameters are then "
        "{{second.path}} and so on."
    )
    NESTED_ELEMENT = "Set goTemplate: true, and write each parameter with a dot, as in {{.name}}."
    ESCAPE_FOR_HELM = "Escape it for Helm, as in {{{{ `{}` }}}}."
    PROGRESSIVE_SYNCS = 'Set {}: "true" in argocd-cmd-params-cm, or remove the strategy.'
    ROLLING_STEPS = "Make the matchExpressions of one step fit the labels of each app."

    # Permissions
    SERVICE_ACCOUNT = "Add the destination to the AppProject's destinationServiceAccounts."
    GRANT = (
        "Grant the verb to that service account in a Role. If production has the Role already, "
        "pass it with --apply FILE."
    )
    WATCH_NAMESPACE = (
        "Add {} to application.namespaces in argocd-cmd-params-cm, or move the app to {}."
    )
    SOURCE_NAMESPACES = (
        "Add the app's namespace to the project's sourceNamespaces, or move the app to Argo CD's."
    )
    SOURCE_REPOS = (
        "Add the repo to the project's sourceRepos, or use another project. The URL must have the "
        "same form, HTTPS or SSH, and Argo CD does not expand {a,b} there."
    )
    PERMIT = "Allow it in the AppProject's destinations or resource lists, or use another project."
    ADD_PROJECT = "Add the AppProject. If production has it already, pass it with --apply FILE."
    ADD_CLUSTER = "Correct the destination, or add the cluster to [[clusters]] in argocd-lab.toml."

    # Manifests
    CREATE_NAMESPACE = (
        "Add the sync option CreateNamespace=true. If the cluster has the namespace already, "
        "pass it with --apply FILE."
    )
    IMMUTABLE = (
        "Keep the old value, rename the resource, or have it recreated with the annotation "
        "argocd.argoproj.io/sync-options: Force=true,Replace=true."
    )
    KEEP_OLD_VALUE = "Keep the old value. To rename or recreate this resource can lose its data."
    ADD_NAMESPACE = (
        "Add a manifest for that namespace. CreateNamespace=true makes only the app's destination "
        "namespace. If the cluster has it already, pass it with --apply FILE."
    )
    QUOTES = "Put quotes around the value: this field takes text."
    SERVER_SIDE_APPLY = "Add the sync option ServerSideApply=true."
    ONE_DEFINITION = "Keep one definition: only the last is applied."
    EXCLUDED = "Remove it, or change resource.exclusions in argocd-cm."
    ADD_CRD = (
        'Add the app that installs that CRD. If production has it already, add "{}" to '
        "assume-crds in argocd-lab.toml, or pass it with --apply FILE."
    )
    SERVED_VERSION = "The cluster serves {}. Move the manifest to that apiVersion."
    QUOTA = "Request fewer resources, or raise the ResourceQuota."
    POLICY = "Change the resource as the policy demands, or exempt it from the policy."

    # Pods and volumes
    RUN_AS_USER = (
        "Set securityContext.runAsUser to a number above 0, or use an image that has such a user."
    )
    FOREGROUND = (
        "The container's command exits, but a server must keep running. Keep the command in the "
        "foreground, or use a Job."
    )
    HOOK_EXIT = (
        "Make the hook's command exit with 0: its log is the place to start. Until then, Argo CD "
        "applies nothing that comes after the hook."
    )
    COMMAND = "Correct the command: the image has no such program, or it is not executable."
    IMAGE = "Correct the image's name, tag or pull secret."
    ADD_MISSING = "Add what is missing. If the cluster has it already, pass it with --apply FILE."
    EARLIER = (
        "Have {} applied no later than this resource: in the same phase and wave, or an earlier "
        "one."
    )
    REQUESTS = "Lower the pod's requests."
    FIRST_CONSUMER = "Put the claim into the same wave as a pod that mounts it."
    CLASS = (
        "Name a class that the cluster has. If the class was added recently, take a new snapshot."
    )
    UNMOUNT = "Remove the claim from the volumes of that pod too. Its data is then deleted."

    # Drift
    ONE_OWNER = (
        "Let one Application own it. If it is a namespace, a CRD or a volume, first give it the "
        "sync option Prune=false, or the app that loses it may delete it."
    )
    REPLICAS = f"Leave replicas out of the manifest, or {_IGNORE_IT}."
    FIXED_VALUE = f"Make the value fixed, or {_IGNORE_IT}."
    FIXED_NAME = "Give it a fixed name."
    JOB_AS_HOOK = "Make the Job a hook, or remove its ttlSecondsAfterFinished."
    DROPPED_FROM_CHILD = "Remove it from the child Application."
    AS_STORED = "Write it as the API server stores it."
    STOP_RESPECTING = (
        "Remove the sync option RespectIgnoreDifferences=true. Each sync then also resets the "
        "ignored fields."
    )

    # Deletion
    ALLOW_EMPTY = (
        "Check the path, directory.recurse and the conditions in templates. If it is meant to be "
        "empty, set syncPolicy.automated.allowEmpty. That deletes all that it had, with any data."
    )
    PUT_BACK = f"Put it back in Git. To accept its loss, {_ACCEPT}"
    PROTECT_FIRST = "To keep it, give it the sync option Prune=false in a change of its own first."
    IGNORE_EXTRANEOUS = (
        "Before it leaves Git, give it the annotation argocd.argoproj.io/compare-options: "
        "IgnoreExtraneous."
    )
    NO_HOOK = "Remove its hook annotation, so that it is an ordinary resource."
    RETAIN_CLAIMS = "Set its persistentVolumeClaimRetentionPolicy to Retain first."
    REMOVE_FINALIZER = (
        "To keep them, remove the finalizer in a change of its own first. To accept their loss, "
        f"{_ACCEPT}"
    )
    PRESERVE_RESOURCES = (
        "To keep them, set syncPolicy.preserveResourcesOnDeletion: true on the ApplicationSet "
        f"{{}} in a change of its own first. To accept their loss, {_ACCEPT}"
    )

    # Settings that have no effect
    REMOVE = "Remove it."
    CHOOSE = "Choose from: {}."
    OVERWRITTEN = "Remove it, and keep the value that you want in the other setting."
    INTO_NAMESPACE = "Move those entries into the Namespace manifest."
    INTO_SOURCES = "Move that source into spec.sources."
    ADD_SYNC_OPTION = "Add that sync option to syncPolicy.syncOptions."
    INTO_VALUES_OBJECT = "Move its keys into valuesObject, or remove valuesObject if it is empty."
    IN_SOURCE_FILE = "Make the change in {}, or remove {} there."
    VALUE_NAME = "Correct its name, or remove it."
    DOUBLE_DOLLAR = "Write $$ for a dollar sign."
    IMAGE_OVERRIDE = "Before the `=`, put the image's name as the manifests spell it."
    PATCH_TARGET = "Correct its target, or remove it."
    RULE_TARGET = "Correct its kind, name or namespace; they are those of the rendered resource."
    RULE_GROUP = 'Set `group: "{}"`. A rule without a group means the core group.'
    JSON_POINTER = "Write it like /spec/replicas."
    JQ_PATH = "Use jqPathExpressions instead, where [] stands for each entry of a list."
    SPELLING = "Check its spelling and indentation."
    COMMAS = "Separate the options with commas."
    OWN_ENTRY = "Give each option its own entry."
    OPTION_ON_RESOURCE = (
        "Put it on the resources that need it, in the annotation argocd.argoproj.io/sync-options. "
        "Never let Force=true recreate one that holds data."
    )
    OPTION_ON_APP = "Put it into the Application's syncPolicy.syncOptions."
    AS_ANNOTATION = "Make it an annotation."
    WAVE_NUMBER = 'Write a number in quotes, such as "1" or "-1".'

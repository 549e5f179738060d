package main

deny contains message if {
	input.kind == "Deployment"
	some container in input.spec.template.spec.containers
	not container.resources.limits
	message := sprintf("the Deployment %s has no limits", [input.metadata.name])
}

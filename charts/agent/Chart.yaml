apiVersion: v2
name: towline-agent
description: The Towline agent, which pulls this cluster's Works from a hub and keeps them applied.
type: application
version: 0.1.0
appVersion: "0.1.0"

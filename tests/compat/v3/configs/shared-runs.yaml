target: localhost:7000
grpc-listen: ":8100"
wait-for-files: yes
checks:
  - {name: app.readiness, grpc: {service: shop.Orders}, probes: [readiness]}
  - {name: app.liveness, grpc: {service: shop.Orders}, probes: [liveness], timeout: 1600ms}
  - name: model
    grpc:
      method: tensorflow.serving.ModelService/GetModelStatus
      request: {model_spec: {name: resnet}}
      expect: {model_version_status.version: 2, model_version_status.state: AVAILABLE}
      expect-not: {model_version_status.state: [END, UNLOADING]}

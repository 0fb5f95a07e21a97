timeout: 30s
cache-ttl: 0
checks:
  - name: bare
    grpc: {method: /shop.Shop/Echo}
    probes: [liveness, readiness, startup]
  - name: paths-through-one-element
    grpc:
      method: shop.Shop/Echo
      request: {parts: [{id: a, isUp: true}, {id: b}]}
      expect: {parts.id: a, parts.isUp: true}
  - name: paths-through-two-elements
    grpc:
      method: shop.Shop/Echo
      request: {parts: [{id: a, isUp: true}, {id: b}]}
      expect: {parts.id: b, parts.isUp: true}
  - name: default-of-the-other-arm
    grpc: {method: shop.Shop/Echo, request: {failure: disk}, expect: {result: OFF}}
  - name: not-the-default-of-the-other-arm
    grpc: {method: shop.Shop/Echo, request: {failure: disk}, expect-not: {result: OFF}}
  - name: one-of-the-listed-errors
    grpc: {method: shop.Shop/Echo, request: {errors: [b, c]}, expect-not: {errors: [a, b]}}
  - name: any-of-these
    grpc: {method: shop.Shop/Echo, request: {name: b}, expect: {name: [a, b]}}
  - name: none-of-these
    grpc: {method: shop.Shop/Echo, request: {name: b}, expect-not: {name: [a, b]}}
  - name: not-a-number
    grpc: {method: shop.Shop/Echo, request: {load: NaN}, expect-not: {load: NaN}}

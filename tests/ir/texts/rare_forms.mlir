// Signs, tokens that hold others, and a custom call with an attribute of each of MLIR's kinds.
#places = array<i64: 0>
!row = tensor<2xf32>
module {
  sdy.mesh @mesh = <["a"=1]>
  func.func @main(%x: !row) -> (tensor<2xcomplex<f32>>, tensor<1xf32>) {
    %low = stablehlo.constant dense<-1.5e-3> : tensor<f32>
    %c = stablehlo.constant dense<[(-1.0, 2.0), (0.0, -0.0)]> : tensor<2xcomplex<f32>>
    %r = stablehlo.constant dense_resource<weights> : !row
    %cut = stablehlo.pad %r, %low, low = [-1], high = [0], interior = [0] : (!row, tensor<f32>) -> tensor<1xf32>
    %same = "stablehlo.reverse"(%x) {dimensions = #places} : (!row) -> !row
    %a, %b = stablehlo.optimization_barrier %same, %r : !row, !row
    %two:2 = stablehlo.optimization_barrier %a, %b : !row, !row
    stablehlo.optimization_barrier()
    %placed = sdy.sharding_constraint %two#1 <@mesh, [{}]> : !row
    %z = stablehlo.complex %placed, %two#0 : tensor<2xcomplex<f32>>
    stablehlo.custom_call @check.expect_eq(%z, %c) {
      affine = affine_map<(d0)[s0] -> (d0 floordiv 2 - s0)>, set = affine_set<(d0) : (d0 - 1 >= 0)>,
      aliased = #places, array = array<f32: -1.0, 2.0>, none = array<i8>, big = 36893488147419103232 : i128,
      backend_config = {depth = -3 : si8, rate = -2.5 : f32, small = 1.0 : f8E5M2, at = 4 : index},
      api_version = 4 : i32, bounds = #stablehlo.bounds<?, 4>, complex = [[], [unit, true], {}],
      dialect = #my.thing<"a \" > b // c", [<<<<1>>>>], {x}>, bare = #my<thing 2>, typed = #my.one<1> : i8,
      distinct = distinct[0]<42 : i32>, flag, "odd name" = "text" : i32, path = @outer::@inner,
      place = loc("model.py":1:2), sparse = sparse<[[0]], [1.0]> : tensor<2xf32>,
      strings = dense<["a>b", "50%/"]> : tensor<2x!my.string>, strides = strided<[1], offset: ?>,
      types = [f32, tensor<?xi4>, tuple<i1, none>, (i32) -> (i8, i8), !my.type<3>, vector<[4]xf32>]
    } : (tensor<2xcomplex<f32>>, tensor<2xcomplex<f32>>) -> ()
    return %z, %cut : tensor<2xcomplex<f32>>, tensor<1xf32>
  }
}
{-# dialect_resources: { builtin: { weights: "0x040000000000803F00000040" } } #-}

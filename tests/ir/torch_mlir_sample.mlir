// Written by torch-mlir 20261001 for a small net: convolution, batch norm, pooling, GELU, embedding.
module {
  func.func @main(%arg0: tensor<2x1x5x5xf32>) -> tensor<2x3xf32> {
    %c = stablehlo.constant dense<0> : tensor<2xi64>
    %c_0 = stablehlo.constant dense<1> : tensor<2xi64>
    %c_1 = stablehlo.constant dense<2> : tensor<i64>
    %c_2 = stablehlo.constant dense<1> : tensor<i64>
    %cst = stablehlo.constant dense_resource<torch_tensor_3_3_torch.float32> : tensor<3x3xf32>
    %cst_3 = stablehlo.constant dense_resource<torch_tensor_3_torch.float32> : tensor<3xf32>
    %cst_4 = stablehlo.constant dense_resource<torch_tensor_3_8_torch.float32> : tensor<3x8xf32>
    %cst_5 = stablehlo.constant dense_resource<torch_tensor_2_torch.float32_4> : tensor<2xf32>
    %cst_6 = stablehlo.constant dense_resource<torch_tensor_2_torch.float32_3> : tensor<2xf32>
    %cst_7 = stablehlo.constant dense_resource<torch_tensor_2_torch.float32_2> : tensor<2xf32>
    %cst_8 = stablehlo.constant dense_resource<torch_tensor_2_torch.float32_1> : tensor<2xf32>
    %cst_9 = stablehlo.constant dense_resource<torch_tensor_2_1_2_2_torch.float32> : tensor<2x1x2x2xf32>
    %cst_10 = stablehlo.constant dense_resource<torch_tensor_2_torch.float32> : tensor<2xf32>
    %cst_11 = stablehlo.constant dense<1.000000e+00> : tensor<2xf32>
    %cst_12 = stablehlo.constant dense<0.000000e+00> : tensor<2x2x4x4xf32>
    %cst_13 = stablehlo.constant dense<0xFF800000> : tensor<f32>
    %cst_14 = stablehlo.constant dense<1.000000e+00> : tensor<2x3xf32>
    %cst_15 = stablehlo.constant dense<2.000000e+00> : tensor<2x3xf32>
    %cst_16 = stablehlo.constant dense<5.000000e-01> : tensor<2x3xf32>
    %cst_17 = stablehlo.constant dense<-4.000000e+00> : tensor<2x3xf32>
    %cst_18 = stablehlo.constant dense<4.000000e+00> : tensor<2x3xf32>
    %cst_19 = stablehlo.constant dense<-2.72614237E-10> : tensor<2x3xf32>
    %cst_20 = stablehlo.constant dense<2.77068146E-8> : tensor<2x3xf32>
    %cst_21 = stablehlo.constant dense<-2.10102394E-6> : tensor<2x3xf32>
    %cst_22 = stablehlo.constant dense<-5.69250624E-5> : tensor<2x3xf32>
    %cst_23 = stablehlo.constant dense<-7.34990637E-4> : tensor<2x3xf32>
    %cst_24 = stablehlo.constant dense<-2.954600e-03> : tensor<2x3xf32>
    %cst_25 = stablehlo.constant dense<-0.0160960332> : tensor<2x3xf32>
    %cst_26 = stablehlo.constant dense<-1.45660715E-5> : tensor<2x3xf32>
    %cst_27 = stablehlo.constant dense<-2.13374049E-4> : tensor<2x3xf32>
    %cst_28 = stablehlo.constant dense<-0.00168282702> : tensor<2x3xf32>
    %cst_29 = stablehlo.constant dense<-0.00737332925> : tensor<2x3xf32>
    %cst_30 = stablehlo.constant dense<-0.0142647391> : tensor<2x3xf32>
    %cst_31 = stablehlo.constant dense<-1.000000e+00> : tensor<2x3xf32>
    %cst_32 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %cst_33 = arith.constant dense<1.000000e-05> : tensor<1xf64>
    %cst_34 = arith.constant dense<1> : tensor<1xi64>
    %0 = stablehlo.convolution(%arg0, %cst_9) dim_numbers = [b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1], window = {stride = [1, 1], pad = [[0, 0], [0, 0]], rhs_dilate = [1, 1]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<2x1x5x5xf32>, tensor<2x1x2x2xf32>) -> tensor<2x2x4x4xf32>
    %1 = stablehlo.reshape %cst_10 : (tensor<2xf32>) -> tensor<2x1x1xf32>
    %2 = stablehlo.broadcast_in_dim %1, dims = [1, 2, 3] : (tensor<2x1x1xf32>) -> tensor<2x2x4x4xf32>
    %3 = stablehlo.add %0, %2 : tensor<2x2x4x4xf32>
    %4 = stablehlo.convert %cst_33 : (tensor<1xf64>) -> tensor<1xf32>
    %5 = stablehlo.reshape %4 : (tensor<1xf32>) -> tensor<f32>
    %6 = stablehlo.broadcast_in_dim %5, dims = [] : (tensor<f32>) -> tensor<2xf32>
    %7 = stablehlo.add %6, %cst_7 : tensor<2xf32>
    %8 = stablehlo.sqrt %7 : tensor<2xf32>
    %9 = stablehlo.divide %cst_11, %8 : tensor<2xf32>
    %10 = stablehlo.convert %cst_34 : (tensor<1xi64>) -> tensor<1xf32>
    %11 = stablehlo.reshape %10 : (tensor<1xf32>) -> tensor<f32>
    %12 = stablehlo.broadcast_in_dim %11, dims = [] : (tensor<f32>) -> tensor<2xf32>
    %13 = stablehlo.multiply %9, %12 : tensor<2xf32>
    %14 = stablehlo.reshape %cst_8 : (tensor<2xf32>) -> tensor<2x1xf32>
    %15 = stablehlo.reshape %14 : (tensor<2x1xf32>) -> tensor<2x1x1xf32>
    %16 = stablehlo.reshape %13 : (tensor<2xf32>) -> tensor<2x1xf32>
    %17 = stablehlo.reshape %16 : (tensor<2x1xf32>) -> tensor<2x1x1xf32>
    %18 = stablehlo.broadcast_in_dim %15, dims = [1, 2, 3] : (tensor<2x1x1xf32>) -> tensor<2x2x4x4xf32>
    %19 = stablehlo.subtract %3, %18 : tensor<2x2x4x4xf32>
    %20 = stablehlo.broadcast_in_dim %17, dims = [1, 2, 3] : (tensor<2x1x1xf32>) -> tensor<2x2x4x4xf32>
    %21 = stablehlo.multiply %19, %20 : tensor<2x2x4x4xf32>
    %22 = stablehlo.reshape %cst_6 : (tensor<2xf32>) -> tensor<2x1xf32>
    %23 = stablehlo.reshape %22 : (tensor<2x1xf32>) -> tensor<2x1x1xf32>
    %24 = stablehlo.broadcast_in_dim %23, dims = [1, 2, 3] : (tensor<2x1x1xf32>) -> tensor<2x2x4x4xf32>
    %25 = stablehlo.multiply %21, %24 : tensor<2x2x4x4xf32>
    %26 = stablehlo.reshape %cst_5 : (tensor<2xf32>) -> tensor<2x1xf32>
    %27 = stablehlo.reshape %26 : (tensor<2x1xf32>) -> tensor<2x1x1xf32>
    %28 = stablehlo.broadcast_in_dim %27, dims = [1, 2, 3] : (tensor<2x1x1xf32>) -> tensor<2x2x4x4xf32>
    %29 = stablehlo.add %25, %28 : tensor<2x2x4x4xf32>
    %30 = stablehlo.maximum %29, %cst_12 : tensor<2x2x4x4xf32>
    %31 = "stablehlo.reduce_window"(%30, %cst_13) <{padding = dense<0> : tensor<4x2xi64>, window_dilations = array<i64: 1, 1, 1, 1>, window_dimensions = array<i64: 1, 1, 2, 2>, window_strides = array<i64: 1, 1, 2, 2>}> ({
    ^bb0(%arg1: tensor<f32>, %arg2: tensor<f32>):
      %92 = stablehlo.maximum %arg1, %arg2 : tensor<f32>
      stablehlo.return %92 : tensor<f32>
    }) : (tensor<2x2x4x4xf32>, tensor<f32>) -> tensor<2x2x2x2xf32>
    %32 = stablehlo.reshape %31 : (tensor<2x2x2x2xf32>) -> tensor<2x8xf32>
    %33 = stablehlo.transpose %cst_4, dims = [1, 0] : (tensor<3x8xf32>) -> tensor<8x3xf32>
    %34 = stablehlo.dot_general %32, %33, contracting_dims = [1] x [0] : (tensor<2x8xf32>, tensor<8x3xf32>) -> tensor<2x3xf32>
    %35 = stablehlo.broadcast_in_dim %11, dims = [] : (tensor<f32>) -> tensor<2x3xf32>
    %36 = stablehlo.multiply %34, %35 : tensor<2x3xf32>
    %37 = stablehlo.broadcast_in_dim %11, dims = [] : (tensor<f32>) -> tensor<3xf32>
    %38 = stablehlo.multiply %37, %cst_3 : tensor<3xf32>
    %39 = stablehlo.broadcast_in_dim %38, dims = [1] : (tensor<3xf32>) -> tensor<2x3xf32>
    %40 = stablehlo.add %36, %39 : tensor<2x3xf32>
    %41 = stablehlo.multiply %40, %cst_16 : tensor<2x3xf32>
    %42 = stablehlo.rsqrt %cst_15 : tensor<2x3xf32>
    %43 = stablehlo.multiply %40, %42 : tensor<2x3xf32>
    %44 = stablehlo.clamp %cst_17, %43, %cst_18 : tensor<2x3xf32>
    %45 = stablehlo.multiply %44, %44 : tensor<2x3xf32>
    %46 = stablehlo.multiply %cst_19, %45 : tensor<2x3xf32>
    %47 = stablehlo.add %46, %cst_20 : tensor<2x3xf32>
    %48 = stablehlo.multiply %47, %45 : tensor<2x3xf32>
    %49 = stablehlo.add %48, %cst_21 : tensor<2x3xf32>
    %50 = stablehlo.multiply %49, %45 : tensor<2x3xf32>
    %51 = stablehlo.add %50, %cst_22 : tensor<2x3xf32>
    %52 = stablehlo.multiply %51, %45 : tensor<2x3xf32>
    %53 = stablehlo.add %52, %cst_23 : tensor<2x3xf32>
    %54 = stablehlo.multiply %53, %45 : tensor<2x3xf32>
    %55 = stablehlo.add %54, %cst_24 : tensor<2x3xf32>
    %56 = stablehlo.multiply %55, %45 : tensor<2x3xf32>
    %57 = stablehlo.add %56, %cst_25 : tensor<2x3xf32>
    %58 = stablehlo.multiply %cst_26, %45 : tensor<2x3xf32>
    %59 = stablehlo.add %58, %cst_27 : tensor<2x3xf32>
    %60 = stablehlo.multiply %59, %45 : tensor<2x3xf32>
    %61 = stablehlo.add %60, %cst_28 : tensor<2x3xf32>
    %62 = stablehlo.multiply %61, %45 : tensor<2x3xf32>
    %63 = stablehlo.add %62, %cst_29 : tensor<2x3xf32>
    %64 = stablehlo.multiply %63, %45 : tensor<2x3xf32>
    %65 = stablehlo.add %64, %cst_30 : tensor<2x3xf32>
    %66 = stablehlo.multiply %44, %57 : tensor<2x3xf32>
    %67 = stablehlo.divide %66, %65 : tensor<2x3xf32>
    %68 = stablehlo.clamp %cst_31, %67, %cst_14 : tensor<2x3xf32>
    %69 = stablehlo.add %68, %cst_14 : tensor<2x3xf32>
    %70 = stablehlo.multiply %69, %41 : tensor<2x3xf32>
    %71 = stablehlo.convert %c_2 : (tensor<i64>) -> tensor<f64>
    %72 = stablehlo.convert %c_1 : (tensor<i64>) -> tensor<f64>
    %73 = stablehlo.divide %72, %71 : tensor<f64>
    %74 = stablehlo.ceil %73 : tensor<f64>
    %75 = stablehlo.convert %74 : (tensor<f64>) -> tensor<i64>
    %76 = stablehlo.reshape %75 : (tensor<i64>) -> tensor<1xi64>
    %77 = stablehlo.dynamic_iota %76, dim = 0 : (tensor<1xi64>) -> tensor<2xi64>
    %78 = stablehlo.multiply %77, %c_0 : tensor<2xi64>
    %79 = stablehlo.add %78, %c : tensor<2xi64>
    %80 = "stablehlo.gather"(%cst, %79) <{dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, indices_are_sorted = false, slice_sizes = array<i64: 1, 3>}> : (tensor<3x3xf32>, tensor<2xi64>) -> tensor<2x3xf32>
    %81 = stablehlo.convert %80 : tensor<2x3xf32>
    %82 = stablehlo.add %70, %81 : tensor<2x3xf32>
    %83 = stablehlo.reduce(%82 init: %cst_13) applies stablehlo.maximum across dimensions = [1] : (tensor<2x3xf32>, tensor<f32>) -> tensor<2xf32>
    %84 = stablehlo.reshape %83 : (tensor<2xf32>) -> tensor<2x1xf32>
    %85 = stablehlo.broadcast_in_dim %84, dims = [0, 1] : (tensor<2x1xf32>) -> tensor<2x3xf32>
    %86 = stablehlo.subtract %82, %85 : tensor<2x3xf32>
    %87 = stablehlo.exponential %86 : tensor<2x3xf32>
    %88 = stablehlo.reduce(%87 init: %cst_32) applies stablehlo.add across dimensions = [1] : (tensor<2x3xf32>, tensor<f32>) -> tensor<2xf32>
    %89 = stablehlo.reshape %88 : (tensor<2xf32>) -> tensor<2x1xf32>
    %90 = stablehlo.broadcast_in_dim %89, dims = [0, 1] : (tensor<2x1xf32>) -> tensor<2x3xf32>
    %91 = stablehlo.divide %87, %90 : tensor<2x3xf32>
    return %91 : tensor<2x3xf32>
  }
}

{-#
  dialect_resources: {
    builtin: {
      torch_tensor_3_3_torch.float32: "0x040000007D0A0CC0FF5A643FD9DB3E3FA5F37BBEF8E5593F314BB3BEB613D83FAC130AC05A45B2BF",
      torch_tensor_3_torch.float32: "0x0400000053EF7CBE2089A9BE2D5653BE",
      torch_tensor_3_8_torch.float32: "0x040000005DD3DABD1B548EBDC2EFACBE90C56FBE9F3D15BE4C94563C6B200F3E403B593EDE7075BE86A71DBEA77F033EF750963EE70395BD7A75873E1E6B69BD353C193DA1E8A33E20EDA7BEC5EA63BEAC4FB7BD661F0DBE9E669C3E85AA6ABE86A826BE",
      torch_tensor_2_torch.float32_4: "0x040000000000000000000000",
      torch_tensor_2_torch.float32_3: "0x040000000000803F0000803F",
      torch_tensor_2_torch.float32_2: "0x040000000000803F0000803F",
      torch_tensor_2_torch.float32_1: "0x040000000000000000000000",
      torch_tensor_2_1_2_2_torch.float32: "0x04000000005475BB5E54893E16B3D2BE8066BCBEF43245BEEC4B093E404F22BCCEFACA3E",
      torch_tensor_2_torch.float32: "0x0400000070BF35BD4C7B073E"
    }
  }
#-}
